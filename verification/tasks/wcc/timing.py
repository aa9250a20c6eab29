"""Times a candidate on a GPU against its two baselines, and says what that earns."""

import statistics
from itertools import compress

from verification.core.task import Findings, RejectedError
from verification.core.timing import (
    BASELINE_REWARDS,
    CORRECT_REWARD,
    Estimate,
    Timing,
    bandwidth_floor,
)
from verification.core.verdict import Status
from verification.tasks.wcc.baselines import Baselines
from verification.tasks.wcc.checker import Checker
from verification.tasks.wcc.timed_calls import (
    ROUNDS,
    call_microseconds,
    kernel_microseconds,
    timed_round,
)


def time_candidate(
    checker: Checker, baselines: Baselines, findings: Findings
) -> tuple[str, float] | None:
    """What was measured, and its reward. None if a timed call fails: the checker then says why."""
    calls, kernels, others = list[float](), list[float](), dict[str, Estimate]()
    for number in range(ROUNDS):
        if number == ROUNDS // 2:  # In the middle, so that a drift widens the candidate's interval.
            others = baselines.for_reward(findings.notes)
        runs = checker.check(timed_round(baselines.graph, baselines.seed, number))
        if checker.failure:
            return None
        calls += call_microseconds(runs)
        kernels += kernel_microseconds(runs)
    _refuse_the_impossible(min(calls), baselines)
    call, in_kernels = Estimate.of(calls), statistics.median(kernels)
    timing = Timing(call, others, {name: call.speedup_over(x) for name, x in others.items()})
    findings.metrics |= timing.metrics | {"kernel_microseconds": in_kernels}
    measured = (
        f"{call.median:,.1f} µs a call ({call.low:,.1f} to {call.high:,.1f}), "
        f"{in_kernels:,.1f} µs of it in kernels; {timing.describe_speedups()}"
    )
    return measured, reward_for(timing)


def reward_for(timing: Timing) -> float:
    """That of the best baseline that it beats."""
    return max(compress(BASELINE_REWARDS, timing.beaten), default=CORRECT_REWARD)


def _refuse_the_impossible(fastest: float, baselines: Baselines) -> None:
    size = 2 * baselines.graph.row_ptr.nbytes + baselines.graph.col_idx.nbytes
    if fastest < (floor := bandwidth_floor(size, baselines.gpu.bytes_per_second)):
        message = (
            f"a call took {fastest:,.2f} µs, but the GPU's memory needs {floor:,.2f} µs "
            "just to move the graph and its labels"
        )
        raise RejectedError(Status.INCORRECT, message)
