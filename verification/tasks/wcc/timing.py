"""Times a candidate and its baselines on a GPU, with the same calls, and says what that earns."""

import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np

from verification.core.errors import NotEvaluatedError
from verification.core.task import Findings, RejectedError
from verification.core.timing import (
    BASELINE_REWARDS,
    CORRECT_REWARD,
    Estimate,
    Timing,
    bandwidth_floor,
)
from verification.core.verdict import Status
from verification.cuda.gpu import Gpu, driver_environment
from verification.tasks.wcc.case import Case
from verification.tasks.wcc.checker import Checker
from verification.tasks.wcc.device import CudaBuilder, Run
from verification.tasks.wcc.graph import Graph, violations
from verification.tasks.wcc.inputs import TIMED
from verification.tasks.wcc.levels import LEVELS, preset

ROUNDS = 4
"""Each is a process of its own."""
WARM_UPS, TIMED_CALLS = 3, 6
# doubleGraph replaces cuGraph under the same module's name, so one Python cannot hold both.
LIBRARIES = {
    "cuGraph": "KERNELFORGE_CUGRAPH_PYTHON",
    "doubleGraph": "KERNELFORGE_DOUBLEGRAPH_PYTHON",
}
_STAND_INS = {"cuGraph": "baseline", "doubleGraph": "ecl_cc"}
_TIMER = Path(__file__).with_name("cugraph_timer.py")
_LIBRARY_SECONDS = 300


def timed_round(graph: Graph, seed: int, number: int) -> list[Case]:
    """Warm-ups, timed calls, and one in which each kernel is timed, which slows the call down.

    Each call has its vertices rotated anew, so that no earlier answer fits it.
    """
    rng, count = np.random.default_rng([seed, number]), WARM_UPS + TIMED_CALLS + 1
    return [
        Case(
            graph.renumbered(np.roll(np.arange(graph.vertices), rng.integers(graph.vertices))),
            TIMED,
            f"timed call {number * count + call + 1}",
            seed=int(rng.integers(2**32)),
            timed=True,
            counts=call == count - 1,
        )
        for call in range(count)
    ]


def call_microseconds(runs: list[Run]) -> list[float]:
    """The times of one round's timed calls."""
    return _microseconds(runs[WARM_UPS:-1], "call_nanoseconds")


def kernel_microseconds(runs: list[Run]) -> list[float]:
    return _microseconds(runs[-1:], "kernel_nanoseconds")


def _microseconds(runs: Iterable[Run], counter: str) -> list[float]:
    return [run.counters[counter] / 1000 for run in runs]


class BaselineError(NotEvaluatedError):
    """A baseline cannot be timed. This is never the candidate's fault."""


@dataclass(frozen=True)
class Baselines:
    """Times are microseconds for a whole call."""

    builder: CudaBuilder
    gpu: Gpu
    graph: Graph
    seed: int

    def for_reward(self, notes: list[str]) -> dict[str, Estimate]:
        """The first and the second, by name."""
        timed = {}
        for library, level in _STAND_INS.items():
            try:
                if python_with(library):
                    timed[library] = self.time_library(library)
                    continue
            except BaselineError as error:
                notes.append(f"{error}, so the {LEVELS[level]} preset stands in")
            timed[LEVELS[level]] = self.time_preset(level)
        return timed

    def time_preset(self, level: str) -> Estimate:
        try:
            compiled = self.builder.compile(preset(level), self.gpu)
        except RejectedError as error:
            raise BaselineError(f"the {LEVELS[level]} preset does not build: {error}") from None
        checker, times = Checker(self.builder.on_gpu(compiled, self.gpu)), []
        for number in range(ROUNDS):
            runs = checker.check(timed_round(self.graph, self.seed, number))
            if checker.failure:
                raise BaselineError(f"the {LEVELS[level]} preset fails here: {checker.failure}")
            times += call_microseconds(runs)
        return Estimate.of(times)

    def time_library(self, library: str) -> Estimate:
        if not (python := python_with(library)):
            hint = f"set {LIBRARIES[library]} to a Python that has it"
            raise BaselineError(f"{library} is not installed; {hint}")
        with tempfile.TemporaryDirectory() as folder:
            given, result = Path(folder, "graph.npz"), Path(folder, "result.npz")
            np.savez(given, row_ptr=self.graph.row_ptr, col_idx=self.graph.col_idx)
            _run(
                library,
                self.gpu,
                python,
                "-I",
                _TIMER,
                given,
                result,
                str(WARM_UPS + ROUNDS * TIMED_CALLS),
            )
            with np.load(result) as found:
                labels, times = found["labels"], found["microseconds"][WARM_UPS:].tolist()
        if len(labels) != self.graph.vertices or violations(self.graph, labels):
            raise BaselineError(f"{library} gives wrong labels")
        return Estimate.of(times)


def python_with(library: str) -> str | None:
    is_here = library == "cuGraph" and importlib.util.find_spec("pylibcugraph")
    return os.environ.get(LIBRARIES[library]) or (sys.executable if is_here else None)


def _run(library: str, gpu: Gpu, *command: str | Path) -> None:
    environment = os.environ | driver_environment(gpu)
    try:
        ran = subprocess.run(
            command, env=environment, capture_output=True, timeout=_LIBRARY_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BaselineError(f"{library} does not run: {error}") from None
    if ran.returncode:
        last_line = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BaselineError(f"{library} does not run: {last_line[:300]}")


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
    """The reward of the best baseline that the candidate beats."""
    return max(compress(BASELINE_REWARDS, timing.beaten), default=CORRECT_REWARD)


def _refuse_the_impossible(fastest: float, baselines: Baselines) -> None:
    size = 2 * baselines.graph.row_ptr.nbytes + baselines.graph.col_idx.nbytes
    if fastest < (floor := bandwidth_floor(size, baselines.gpu.bytes_per_second)):
        message = (
            f"a call took {fastest:,.2f} µs, but the GPU's memory needs {floor:,.2f} µs "
            "just to move the graph and its labels"
        )
        raise RejectedError(Status.INCORRECT, message)
