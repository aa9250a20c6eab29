"""Takes a candidate through its graphs on one device, and keeps the score."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

from verification.cuda.ptx.syntax import UnsupportedError
from verification.wcc.case import Case
from verification.wcc.device import Device, Run
from verification.wcc.failure import OVER_BUDGET, WRONG_LABELS, Failure, failure_of
from verification.wcc.inputs import PURPOSES
from verification.wcc.invariants import INVARIANTS

# Each batch is a process and a sign of progress. A GPU is slow to open, and quick once open.
_EMULATED_BATCH, _GPU_BATCH = 32, 512
# Of the sum of its graphs' budgets. Without this, a sample could take hours and pass.
_SAMPLE_BUDGET_SHARE, _LEAST_SAMPLE_BUDGET = 0.1, 20_000_000_000


class Checker:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.failure: Failure | None = None
        """Of those like the first, the one on the smallest graph."""
        self.unchecked: list[str] = []
        self.thread_instructions = 0
        self._halted = False
        self._tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)

    @property
    def graphs(self) -> int:
        return sum(tally["graphs"] for tally in self._tallies.values())

    @property
    def families(self) -> list[dict[str, Any]]:
        """For each, how many graphs ran, and how many broke each invariant or failed otherwise."""
        columns = ("graphs", *INVARIANTS, "faults", "unchecked")
        return [
            {"family": family, **{column: self._tallies[family][column] for column in columns}}
            for family in PURPOSES
            if family in self._tallies
        ]

    def check(self, cases: Iterable[Case]) -> list[Run]:
        """Wrong labels do not stop it, so that the report shows which graphs find them."""
        runs = []
        for run in () if self._halted else self.device.run(cases):
            runs.append(run)
            try:
                self._score(run)
            except UnsupportedError:
                if not self.failure:  # Labels that were wrong stay wrong, whatever follows.
                    raise
                self._halted = True
            if self._halted:
                break
        return runs

    def check_sample(self, cases: Iterable[Case], on_batch: Callable[[int], None]) -> None:
        """`on_batch` is told how many have been checked."""
        left, checked, allowed = iter(cases), 0, 0.0
        size = _GPU_BATCH if self.device.is_gpu else _EMULATED_BATCH
        while not self._halted and (batch := list(islice(left, size))):
            checked += len(self.check(batch))
            allowed += _SAMPLE_BUDGET_SHARE * sum(case.instruction_budget for case in batch)
            if self.thread_instructions > max(allowed, _LEAST_SAMPLE_BUDGET):
                message = f"{checked} inputs took {self.thread_instructions:,} instructions in all"
                whole = replace(batch[-1], name="the sample as a whole")
                self._note(Failure(whole, self.device, "wall_time", message))
            on_batch(checked)

    def _score(self, run: Run) -> None:
        failure, tally = failure_of(run, self.device), self._tallies[run.case.family]
        tally["graphs"] += 1
        self.thread_instructions += run.counters.get("thread_instructions", 0)
        if failure and failure.kind == OVER_BUDGET and run.case.large:
            tally["unchecked"] += 1
            self.unchecked.append(run.case.name)
        elif failure:
            tally.update([each.invariant for each in failure.violations] or ["faults"])
            self._note(failure)

    def _note(self, failure: Failure) -> None:
        self._halted = self._halted or failure.kind != WRONG_LABELS
        first = self.failure or failure
        if failure.is_like(first) and failure.case.graph.vertices <= first.case.graph.vertices:
            self.failure = failure
