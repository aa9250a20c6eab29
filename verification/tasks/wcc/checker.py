"""Takes a candidate through its graphs on one device, and keeps the score."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from verification.cuda.ptx.syntax import UnsupportedError
from verification.tasks.wcc.case import Case
from verification.tasks.wcc.device import Device, Run
from verification.tasks.wcc.failure import OVER_BUDGET, WRONG_LABELS, Failure, failure_of
from verification.tasks.wcc.graph import INVARIANTS
from verification.tasks.wcc.inputs import PURPOSES

# Each batch is a process and a sign of progress. A GPU is slow to open, and quick once open.
_EMULATED_BATCHES, _GPU_BATCHES = (32, 3), (512, 1)  # The size of one, and how many run at once.
# Of the sum of its graphs' budgets. Without this, a sample could take hours and pass.
_SAMPLE_BUDGET_SHARE, _LEAST_SAMPLE_BUDGET = 0.1, 20_000_000_000


class Checker:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.failure: Failure | None = None
        """The failure on the smallest graph, among those like the first."""
        self.unchecked: list[str] = []
        self.thread_instructions = 0
        self._halted = False
        self._tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)

    @property
    def graphs(self) -> int:
        return sum(tally["graphs"] for tally in self._tallies.values())

    @property
    def families(self) -> list[dict[str, Any]]:
        """Each family's tally: how many graphs ran, broke each invariant or failed otherwise."""
        columns = ("graphs", *INVARIANTS, "faults", "unchecked")
        return [
            {"family": family, **{column: self._tallies[family][column] for column in columns}}
            for family in PURPOSES
            if family in self._tallies
        ]

    def check(self, cases: Iterable[Case]) -> list[Run]:
        """Wrong labels do not stop it, so that the report shows which graphs find them."""
        return [] if self._halted else self._take(self.device.run(cases))

    def check_sample(self, cases: Iterable[Case], on_batch: Callable[[int], None]) -> None:
        """`on_batch` is told how many have been checked."""
        if self._halted:
            return
        checked, allowed = 0, 0.0
        with closing(self._started_batches(iter(cases))) as batches:
            for batch, runs in batches:
                checked += len(self._take(runs))
                allowed += _SAMPLE_BUDGET_SHARE * sum(case.instruction_budget for case in batch)
                if self.thread_instructions > max(allowed, _LEAST_SAMPLE_BUDGET):
                    used = f"{checked} inputs took {self.thread_instructions:,} instructions in all"
                    whole = replace(batch[-1], name="the sample as a whole")
                    self._note(Failure(whole, self.device, "wall_time", used))
                on_batch(checked)
                if self._halted:
                    break

    def _started_batches(
        self, cases: Iterator[Case]
    ) -> Generator[tuple[list[Case], Iterator[Run]], None, None]:
        """The emulator runs the next ones meanwhile. They are judged in order all the same."""

        def start(batch: list[Case]) -> tuple[list[Case], Iterator[Run]]:
            runs = self.device.run(batch)
            return batch, chain([next(runs)], runs)

        size, at_once = _GPU_BATCHES if self.device.is_gpu else _EMULATED_BATCHES
        with ThreadPoolExecutor(at_once) as threads:
            started: deque[Future[tuple[list[Case], Iterator[Run]]]] = deque()
            while batch := list(islice(cases, size)):
                started.append(threads.submit(start, batch))
                if len(started) == at_once:
                    yield started.popleft().result()
            yield from (each.result() for each in started)

    def _take(self, runs: Iterable[Run]) -> list[Run]:
        taken = []
        for run in runs:
            taken.append(run)
            try:
                self._score(run)
            except UnsupportedError:
                if not self.failure:  # Labels that were wrong stay wrong, whatever follows.
                    raise
                self._halted = True
            if self._halted:
                break
        return taken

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
