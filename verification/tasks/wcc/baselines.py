"""What a candidate's time on a GPU is compared with. A baseline's labels are checked too."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from verification.core.errors import NotEvaluatedError
from verification.core.task import RejectedError
from verification.core.timing import Estimate
from verification.cuda.gpu import Gpu, driver_environment
from verification.tasks.wcc.builder import CudaBuilder
from verification.tasks.wcc.checker import Checker
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.invariants import violations
from verification.tasks.wcc.levels import LEVELS, preset
from verification.tasks.wcc.timed_calls import (
    ROUNDS,
    TIMED_CALLS,
    WARM_UPS,
    call_microseconds,
    timed_round,
)

# doubleGraph replaces cuGraph under the same module's name, so one Python cannot hold both.
LIBRARIES = {
    "cuGraph": "KERNELFORGE_CUGRAPH_PYTHON",
    "doubleGraph": "KERNELFORGE_DOUBLEGRAPH_PYTHON",
}
_STAND_INS = {"cuGraph": "baseline", "doubleGraph": "ecl_cc"}
_TIMER = Path(__file__).with_name("cugraph_timer.py")
_LIBRARY_SECONDS = 300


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
            _run(library, python, "-I", _TIMER, given, result, str(WARM_UPS + ROUNDS * TIMED_CALLS))
            with np.load(result) as found:
                labels, times = found["labels"], found["microseconds"][WARM_UPS:].tolist()
        if len(labels) != self.graph.vertices or violations(self.graph, labels):
            raise BaselineError(f"{library} gives wrong labels")
        return Estimate.of(times)


def python_with(library: str) -> str | None:
    is_here = library == "cuGraph" and importlib.util.find_spec("pylibcugraph")
    return os.environ.get(LIBRARIES[library]) or (sys.executable if is_here else None)


def _run(library: str, *command: str | Path) -> None:
    environment = os.environ | driver_environment()
    try:
        ran = subprocess.run(
            command, env=environment, capture_output=True, timeout=_LIBRARY_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BaselineError(f"{library} does not run: {error}") from None
    if ran.returncode:
        last_line = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BaselineError(f"{library} does not run: {last_line[:300]}")
