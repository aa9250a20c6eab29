"""The order of the checks with no GPU, and the sizes at which the verdict then holds."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from verification.core.errors import UnjudgedError
from verification.core.task import Findings
from verification.tasks.operators.candidate_process import CandidateProcess, Emulation, TooLongError
from verification.tasks.operators.emulation.reports import Observed, lines_of
from verification.tasks.operators.reference import Variation, derived
from verification.tasks.operators.sizes.blame import Blame
from verification.tasks.operators.sizes.planner import Budget, Size
from verification.tasks.operators.sizes.schedules import try_other_schedules
from verification.tasks.operators.sizes.survey import survey
from verification.tasks.operators.sizes.trials import LARGE_CALL, OVERRUN, Check, Trials

_RETRIES_OF_A_RARE_FAULT, _MOST_NAMED_LINES = 30, 8
_COSTLY_CALL = LARGE_CALL // 5


class Passed(NamedTuple):
    size: Size
    cost: int
    """The instructions of one call; or in the interpreter, the reference's work."""


@dataclass
class SizedCheck:
    trials: Trials
    findings: Findings
    autotune_seconds: float
    start_interleaving: Callable[[], CandidateProcess]
    passed: list[Passed] = field(default_factory=list)
    """Most inputs are drawn at the first."""
    _seen: Observed = field(default_factory=Observed)

    def run(self) -> int:
        """Returns how many random inputs have passed."""
        trials, watch = self.trials, self.findings.watch
        planner, checker = trials.planner, trials.checker
        checker.reference.refuse_if_too_big(planner.problem_at(planner.usual))
        if planner.usual != planner.own:
            watch("the problem's own size", 0)
            survey(trials)
        watch("corner cases", 0)
        self._pass(planner.usual, self._check_thoroughly)
        trials.calibrate(self.passed[0].size)
        watch("larger sizes", 0)
        self._check_larger_sizes()
        self._check_configurations()
        self._add_cheaper_size()
        samples = checker.check_at_random(
            lambda number: watch(f"{number:,} random inputs", number), self._check_random_input
        )
        checker.warnings += try_other_schedules(trials, self.start_interleaving)
        self._note_what_never_ran()
        return samples

    def describe(self) -> str:
        """It completes a sentence that begins with "Holds"."""
        planner = self.trials.planner
        sizes = sorted((each.size for each in self.passed), key=lambda each: each != planner.own)
        if sizes == [planner.own]:
            return f"at its own size {planner.describe(planner.own)}"
        rows = (", ".join(map(str, planner.values_at(each).values())) for each in sizes)
        listed = f"({', '.join(planner.values_at(sizes[0]))}) = ({'), ('.join(rows)})"
        if sizes[0] == planner.own:
            return f"at its own size and at smaller ones: {listed}"
        checked = "only shapes, launches and the addresses in a few blocks were"
        return (
            f"at smaller sizes: {listed}. At its own size {planner.describe(planner.own)}, "
            f"{checked if self.trials.surveyed else 'nothing was'} checked"
        )

    def _check_thoroughly(self) -> None:
        self.trials.check_briefly(Variation())
        self.trials.checker.check_corners()
        self.trials.checker.check_own_work()

    def _check_larger_sizes(self) -> None:
        """One that is larger all round, and one for each dimension with that as long as can be."""
        trials, planner, (usual, cost) = self.trials, self.trials.planner, self.passed[0]
        large = max(LARGE_CALL, 2 * cost * trials.is_emulated)
        # If the first size that we tried has failed, the kernel may need all of this one.
        stretch = partial(planner.stretched, usual, shrinks_others=usual == planner.usual)
        plans: list[Callable[[Budget], Size]] = [partial(planner.grown, usual)]
        plans += [partial(stretch, own) for own in usual if len(usual) > 1]
        if planner.fits(planner.own, trials.budget(2 * large)):
            plans.insert(0, lambda _: planner.own)
        for plan in plans:
            for instructions in (large, large // OVERRUN**2):
                size = plan(trials.budget(instructions))
                if any(all(size[x] <= each.size[x] for x in size) for each in self.passed):
                    break
                with suppress(TooLongError):
                    self._pass(size, trials.check_briefly, OVERRUN * large)
                    break

    def _check_configurations(self) -> None:
        """Any of an autotuner's could win on a GPU."""
        trials, tuners, process = self.trials, self._seen.tuners, self.trials.checker.candidate
        checked = {name: [chosen] for name, (_, chosen) in tuners.items()}
        deadline = time.monotonic() + self.autotune_seconds
        for number in range(1, max((count for count, _ in tuners.values()), default=0)):
            if time.monotonic() >= deadline:
                break
            self.findings.watch(f"configuration {number + 1}", 0)
            process.emulation = Emulation(configuration=number)
            if trials.surveyed:
                survey(trials)
            for size, _ in self.passed[:2]:
                self._passing_size(size, trials.check_briefly)
                for name, (_, chosen) in trials.last.tuners.items():
                    checked.setdefault(name, []).append(chosen)
        process.emulation = Emulation()
        for name, (count, _) in tuners.items():
            distinct = [*dict.fromkeys(checked[name])]
            self.findings.metrics.setdefault("configurations", {})[name] = distinct
            self.findings.notes.append(
                f"Of the {count} configurations of {name}, it checked {'; '.join(distinct)}"
            )

    def _add_cheaper_size(self) -> None:
        """For a kernel that does far more work than the reference. Most inputs then go there."""
        trials, (usual, cost) = self.trials, self.passed[0]
        if cost < _COSTLY_CALL or usual == trials.planner.own:
            return
        work = trials.planner.work_at(usual) * _COSTLY_CALL / cost / OVERRUN
        size = trials.planner.shrunk(usual, Budget(work))
        hazards = dict(trials.hazards)
        if not trials.attempt(size, self._check_thoroughly) and trials.last.instructions < cost / 2:
            self.passed.insert(0, Passed(size, trials.last.instructions))
        else:
            trials.hazards = hazards

    def _check_random_input(self, number: int, variation: Variation) -> None:
        """The larger sizes together get about as much time as the usual one."""
        (usual, *others), checker = self.passed, self.trials.checker
        weights = [1, *(min(1, usual.cost / max(each.cost, 1)) / len(others) for each in others)]
        chance = random.Random(derived(checker.candidate.seed, f"size {number}"))
        size = chance.choices(self.passed, weights)[0].size
        check = partial(checker.check_one, variation)
        if fault := self.trials.attempt(size, check):
            raise Blame(self.trials, size, fault).confirm(check, _RETRIES_OF_A_RARE_FAULT)

    def _note_what_never_ran(self) -> None:
        own, seen = self.trials.surveyed, self._seen
        if self.trials.planner.own in (each.size for each in self.passed):
            return
        if fault := self.trials.doubted:
            raise UnjudgedError(
                "it passes at smaller sizes. At its own it fails, but perhaps only because it ran "
                f"there with no values: {fault}"
            )
        if not own:
            return
        if kernels := own.kernels - seen.kernels:
            raise UnjudgedError(
                f"{min(kernels)} runs at the problem's own size, but at none that can be emulated"
            )
        if lines := sorted(own.lines - seen.lines)[:_MOST_NAMED_LINES]:
            warning = f"{lines_of(lines)} ran only at the problem's own size, with no values"
            self.trials.checker.warnings.append(warning)

    def _pass(self, size: Size, check: Check, most: int | None = None) -> None:
        trials = self.trials
        size = self._passing_size(size, check, most)
        if size not in (each.size for each in self.passed):
            cost = trials.last.instructions if trials.is_emulated else trials.planner.work_at(size)
            self.passed.append(Passed(size, cost))
        self._seen.kernels |= trials.last.kernels
        self._seen.lines |= trials.last.lines
        self._seen.tuners |= trials.last.tuners

    def _passing_size(self, size: Size, check: Check, most: int | None = None) -> Size:
        """This one, or a larger one if the fault is gone there."""
        trials = self.trials
        if not (fault := trials.attempt(size, check, most)):
            return size
        larger = Blame(trials, size, fault).passing_size(check)
        kept = [larger, *(each.size for each in self.passed)]
        trials.hazards = {key: each for key, each in trials.hazards.items() if each.size in kept}
        self.findings.notes.append(
            f"The size {trials.planner.describe(size)} was left out, as it fails there but not at "
            f"a larger one: {str(fault)[:160]}"
        )
        return larger
