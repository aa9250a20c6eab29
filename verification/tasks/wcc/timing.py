"""Times a candidate on a GPU against its two baselines, and says what that earns."""

import statistics
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from verification.core.task import RejectedError
from verification.core.timing import Estimate
from verification.core.verdict import Status
from verification.tasks.wcc.baselines import Baselines
from verification.tasks.wcc.checker import Checker
from verification.tasks.wcc.timed_calls import (
    ROUNDS,
    call_microseconds,
    kernel_microseconds,
    timed_round,
)

CORRECT_REWARD = 1.0
_BASELINE_REWARDS = (2.0, 3.0)
_MARGIN = 1.05


@dataclass(frozen=True)
class Race:
    """In microseconds."""

    call: Estimate
    kernels: float
    baselines: Mapping[str, Estimate]

    @property
    def speedups(self) -> dict[str, Estimate]:
        return {name: self.call.speedup_over(time) for name, time in self.baselines.items()}

    @property
    def reward(self) -> float:
        """A speedup counts only if its whole interval clears the margin."""
        paired = zip(_BASELINE_REWARDS, self.speedups.values(), strict=True)
        return max(
            (reward for reward, gain in paired if gain.low > _MARGIN), default=CORRECT_REWARD
        )

    @property
    def metrics(self) -> dict[str, Any]:
        return {
            "call_microseconds": self.call.median,
            "call_interval": [self.call.low, self.call.high],
            "kernel_microseconds": self.kernels,
            "baselines": [
                {
                    "name": name,
                    "microseconds": asdict(self.baselines[name]),
                    "speedup": asdict(gain),
                }
                for name, gain in self.speedups.items()
            ],
        }

    def __str__(self) -> str:
        gains = " and ".join(
            f"{gain.median:.2f}× over {name} ({gain.low:.2f} to {gain.high:.2f})"
            for name, gain in self.speedups.items()
        )
        return (
            f"{self.call.median:,.1f} µs a call ({self.call.low:,.1f} to {self.call.high:,.1f}), "
            f"{self.kernels:,.1f} µs of it in kernels; {gains}"
        )


def race(checker: Checker, baselines: Baselines, notes: list[str]) -> Race | None:
    """None if a timed call fails, which the checker then holds."""
    calls, kernels, others = list[float](), list[float](), dict[str, Estimate]()
    for number in range(ROUNDS):
        if number == ROUNDS // 2:  # In the middle, so that a drift widens the candidate's interval.
            others = baselines.for_reward(notes)
        runs = checker.check(timed_round(baselines.graph, baselines.seed, number))
        if checker.failure:
            return None
        calls += call_microseconds(runs)
        kernels += kernel_microseconds(runs)
    _refuse_the_impossible(min(calls), baselines)
    return Race(Estimate.of(calls), statistics.median(kernels), others)


def _refuse_the_impossible(fastest: float, baselines: Baselines) -> None:
    graph, bandwidth = baselines.graph, baselines.gpu.bytes_per_second
    size = 2 * graph.row_ptr.nbytes + graph.col_idx.nbytes
    if bandwidth and fastest < (floor := 1e6 * size / bandwidth):
        message = (
            f"a call took {fastest:,.2f} µs, but the GPU's memory needs {floor:,.2f} µs "
            "just to move the graph and its labels"
        )
        raise RejectedError(Status.INCORRECT, message)
