"""Decides whose fault a failure at a smaller size is. The size itself is never the candidate's.

An unmasked kernel, or one with a size written into it, may be right at the problem's own size. So
wrong values count only if they recur at larger sizes, and if none that we can afford passes.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from verification.core.errors import UnjudgedError
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.tasks.operators.candidate_process import DeviceFaultError, TooLongError
from verification.tasks.operators.checker import WrongValuesError
from verification.tasks.operators.reference import LARGEST_SCALE
from verification.tasks.operators.sizes.planner import Budget, Size
from verification.tasks.operators.sizes.trials import LARGE_CALL, OVERRUN, Check, Trials
from verification.tasks.operators.sizes.written_numbers import numbers_written_in

_DECIDING_CALL, _FIRST_GROWTH = 3 * LARGE_CALL, 8


@dataclass
class Blame:
    trials: Trials
    size: Size
    fault: Exception
    _counted: list[tuple[Size, RejectedError]] = field(default_factory=list)

    def passing_size(self, check: Check) -> Size:
        """A larger one at which the fault is gone. Otherwise it raises the verdict."""
        trials, first = self.trials, self.fault

        def check_again() -> None:
            if isinstance(first, WrongValuesError) and first.variation.scale <= LARGEST_SCALE:
                trials.check_briefly(first.variation)
            check()

        trials.calibrate(self.size)
        self._count(self.size, first)
        tried, origins = [self.size], [self.size]
        for origin in origins:
            for size in self._larger_sizes(origin, tried):
                with suppress(TooLongError):
                    if not (fault := trials.attempt(size, check_again, OVERRUN * _DECIDING_CALL)):
                        return size
                    self._count(size, fault)
            # A memory fault at the first size may have hidden wrong values that start from here.
            if origins == [self.size] and self._counted and not _is_wrong(first):
                origins.append(self._counted[0][0])
        raise self._verdict()

    def confirm(self, check: Check, tries: int) -> Exception:
        """The verdict on a rare fault. The size has passed before, so no other can excuse it.

        It must recur at a size that is larger all round, as one tiny dimension may be its cause.
        """
        trials = self.trials
        self._count(self.size, self.fault, needs_coverage=False)
        for size in self._larger_sizes(self.size, [self.size], all_round=True):
            instructions = trials.planner.work_at(size) * trials.instructions_a_unit
            for _ in range(min(tries, 1 + int(_DECIDING_CALL / instructions))):
                with suppress(TooLongError):
                    if fault := trials.attempt(size, check, OVERRUN * _DECIDING_CALL):
                        self._count(size, fault, needs_coverage=False)
                        break
            if len(self._counted) > 1:
                break
        return self._verdict()

    def _verdict(self) -> Exception:
        describe = self.trials.planner.describe
        if len(self._counted) > 1:
            (size, fault), (other, _) = self._counted[0], self._counted[-1]
            return self.trials.located(size, fault, f". It recurs at {describe(other)}")
        return UnjudgedError(
            f"it fails at a size that we chose {describe(self.size)}, and we cannot tell whether "
            f"it would at the problem's own: {self.fault}"
        )

    def _count(self, size: Size, fault: Exception, *, needs_coverage: bool = True) -> None:
        """A loop that makes no trip here would leave out lines that run at the own size."""
        own, here = self.trials.surveyed, self.trials.last
        is_stuck = isinstance(fault, DeviceFaultError) and fault.kind in ("barrier", "deadlock")
        is_covered = not (needs_coverage and own) or own.lines <= here.lines
        if (is_stuck or (_is_wrong(fault) and is_covered)) and not self._written_sizes(size):
            assert isinstance(fault, RejectedError)
            self._counted.append((size, fault))

    def _larger_sizes(
        self, origin: Size, tried: list[Size], *, all_round: bool = False
    ) -> Iterator[Size]:
        planner, budget = self.trials.planner, self.trials.budget(_DECIDING_CALL)

        def proposed() -> Iterator[Size]:
            first = Budget(_FIRST_GROWTH * planner.work_at(origin), budget.elements)
            yield planner.grown(origin, first)  # It is divisible by larger tiles.
            room_to_grow = Budget(*(each / _FIRST_GROWTH for each in budget))
            start = self._with_written_sizes(origin, room_to_grow)
            yield self._with_written_sizes(planner.grown(start, budget), budget)
            if not all_round:
                yield from (start, *(planner.grown(start, budget, only) for only in origin))

        for size in proposed():
            if size not in tried and planner.fits(size, Budget(*(2 * each for each in budget))):
                tried.append(size)
                yield size

    def _with_written_sizes(self, size: Size, budget: Budget) -> Size:
        """Each dimension that makes a number in the candidate's text has its own value again."""
        kept: list[int] = []
        for _ in size:
            written = self._written_sizes(size)
            changed = (own for own in size if size[own] != own)
            for own in sorted(changed, key=lambda each: each not in written):
                if own in written or self._written_sizes({**size, own: own}) < written:
                    kept.append(own)
                    size = self.trials.planner.shrunk({**size, own: own}, budget, kept)
                    break
        return size

    def _written_sizes(self, size: Size) -> set[int]:
        planner = self.trials.planner
        files = planner.problem_at(size).files_of(self.trials.candidate)
        return numbers_written_in(files) & planner.changed_numbers(size)


def _is_wrong(fault: Exception) -> bool:
    return isinstance(fault, RejectedError) and fault.status is Status.INCORRECT
