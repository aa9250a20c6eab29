"""Chooses smaller sizes for a problem, which keep what its own size has.

Equal sizes stay equal, each keeps its remainder by the powers of two below it, and no dimension of
any tensor shrinks to 1. Whether the model still works is tried on PyTorch's meta device.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from operator import mul
from typing import NamedTuple, Self

from verification.tasks.operators.constants import UNNAMED, drawing_functions
from verification.tasks.operators.problem import Problem
from verification.tasks.operators.reference import Footprint

Size = Mapping[int, int]
"""The new value of each of the problem's own."""
Measure = Callable[[Problem], Footprint]

_SHAPES_THE_WINDOW = re.compile("kernel|stride|pad|dilat|window|pool", re.IGNORECASE)
_COUNTS_PARTS = re.compile(r"group|n(?:um)?_?head|heads", re.IGNORECASE)
_SMALLEST, _SMALLEST_IF_NEEDED, _LARGEST_KEPT_FACTOR = 4, 2, 7
_WORK_AN_ELEMENT = 4
# A problem with no more work than the first is judged only at its own size.
_SMALL_ENOUGH, _USUAL_WORK = 2_500_000, 400_000
_MOST_KEPT_WORK = 50_000_000


class Budget(NamedTuple):
    work: float
    """Multiplications, and four for each element of each result."""
    elements: float = float("inf")


class SizePlanner:
    def __init__(self, problem: Problem, measure: Measure, kept: Collection[str] = ()) -> None:
        self._problem, self._measure, self._kept = problem, measure, kept
        self._footprints: dict[str, Footprint] = {}
        self.own_footprint = self._footprint_of(problem)

    @classmethod
    def of(cls, problem: Problem, measure: Measure) -> Self:
        """It keeps the sizes that the user has set, unless those alone are too large to emulate."""
        planner = cls(problem, measure, problem.sizes)
        is_too_large = problem.sizes and planner.work_at(planner.usual) > _MOST_KEPT_WORK
        return cls(problem, measure) if is_too_large else planner

    @cached_property
    def names(self) -> list[str]:
        """The numbers that are sizes, and may change."""
        numbers, own = self._problem.numbers, self.own_footprint
        free = (x for x in numbers if x.partition("[")[0] not in self._kept)
        plain = (x for x in free if not _SHAPES_THE_WINDOW.search(x))
        return [
            name
            for name in plain
            if numbers[name] > _SMALLEST
            and (name not in self._counts)
            and self._footprint_of(self._problem.at({name: 2 * numbers[name]})).shapes != own.shapes
        ]

    @cached_property
    def own(self) -> Size:
        return {value: value for value in map(self._problem.numbers.__getitem__, self.names)}

    @cached_property
    def usual(self) -> Size:
        """Where most inputs are drawn."""
        is_small = _work_of(self.own_footprint) <= _SMALL_ENOUGH
        return self.own if is_small else self.shrunk(self.own, Budget(_USUAL_WORK))

    def values_at(self, size: Size) -> dict[str, object]:
        """By the constants' names. Numbers that have no name show in the inputs' shapes."""
        problem = self.problem_at(size)
        named = [x for x in (*self.names, *self._counts) if not x.startswith(UNNAMED)]
        values = {**problem.sizes, **{x: problem.reduced.get(x, problem.numbers[x]) for x in named}}
        if values and not any(each.startswith(UNNAMED) for each in self.names):
            return values
        shapes = ("×".join(map(str, x)) or "1" for x in self._footprint_of(problem).input_shapes)
        return values | {"inputs": " and ".join(shapes) or "none"}

    def describe(self, size: Size) -> str:
        return f"({', '.join(f'{name}={each}' for name, each in self.values_at(size).items())})"

    def problem_at(self, size: Size) -> Problem:
        numbers = self._problem.numbers
        values = {name: size[numbers[name]] for name in self.names}
        # A norm's groups must divide only the widest size, and a convolution's all of them.
        for widths in (1, None):
            counts = {name: self._count_at(name, size, widths) for name in self._counts}
            problem = self._problem.at(values | counts)
            if not counts or self._footprint_of(problem).outputs is not None:
                break
        return problem

    def work_at(self, size: Size) -> int:
        return _work_of(self._footprint_of(self.problem_at(size)))

    def fits(self, size: Size, budget: Budget) -> bool:
        footprint = self._footprint_of(self.problem_at(size))
        return _work_of(footprint) <= budget.work and footprint.elements <= budget.elements

    def shrunk(self, size: Size, budget: Budget, kept: Iterable[int] = ()) -> Size:
        """The largest dimension shrinks first. The result may still be over the budget."""
        free = size.keys() - set(kept)
        for least in (_SMALLEST, _SMALLEST_IF_NEEDED):
            left = set(free)
            while left and not self.fits(size, budget):
                own = max(left, key=lambda each: (size[each], -each))
                steps = (x for x in _ladder(own) if least <= x < size[own])
                if smaller := self._first_valid(size, own, steps):
                    size = smaller
                else:
                    left.remove(own)
        return size

    def grown(
        self, size: Size, budget: Budget, only: int | None = None, at_most: Size | None = None
    ) -> Size:
        """The smallest dimension grows first, for as long as the budget allows."""
        left = set(size) if only is None else {only}
        while left:
            own = min(left, key=lambda each: (size[each], -each))
            steps = (
                x for x in reversed(_ladder(own)) if size[own] < x <= (at_most or self.own)[own]
            )
            larger = self._first_valid(size, own, steps)
            if larger and self.fits(larger, budget):
                size = larger
            else:
                left.remove(own)
        return size

    def stretched(self, base: Size, own: int, budget: Budget, *, shrinks_others: bool) -> Size:
        """One dimension is as large as the budget allows, for many tiles and loop trips."""
        smallest = self.shrunk(base, Budget(0), [own]) if shrinks_others else base
        if shrinks_others:  # Not below four, where vector loads would end.
            wider = {x: max(smallest[x], min(base[x], _rung_from(x, _SMALLEST))) for x in base}
            smallest = wider if self._is_valid(wider) else smallest
        # What is left of the budget goes to the others: tiny ones make norms ill-conditioned.
        longest = self.grown(smallest, budget, own)
        return self.grown(longest, budget, at_most={**base, own: longest[own]})

    def changed_numbers(self, size: Size) -> set[int]:
        """The dimensions, strides and element counts of the problem's own size that differ here."""
        problem = self.problem_at(size)
        own, here = (
            [[*shape, *accumulate(reversed(shape), mul)] for shape in each.shapes]
            for each in (self.own_footprint, self._footprint_of(problem))
        )
        changed = {self._problem.numbers[name] for name in problem.reduced}
        if [*map(len, own)] != [*map(len, here)]:  # A loop in the model depends on the size.
            return changed | ({x for row in own for x in row} - {x for row in here for x in row})
        rows = zip(own, here, strict=True)
        return changed | {x for row in rows for x, y in zip(*row, strict=True) if x != y}

    @cached_property
    def _counts(self) -> list[str]:
        """Such as the groups of a norm. They shrink with what they divide."""
        numbers = self._problem.numbers
        return [x for x in numbers if _COUNTS_PARTS.search(x) and x not in self._kept]

    @cached_property
    def _widths(self) -> list[int]:
        """The sizes that the model is constructed with, the largest first."""
        functions = (x for x in drawing_functions(self._problem.written) if "init" in x.name)
        used = {x.id for each in functions for x in ast.walk(each) if isinstance(x, ast.Name)}
        return sorted({self._problem.numbers[x] for x in self.names if x in used}, reverse=True)

    def _count_at(self, name: str, size: Size, most_widths: int | None) -> int:
        count = self._problem.numbers[name]
        divided = [each for each in self._widths if each % count == 0][:most_widths]
        if not divided:
            return count if size == self.own else min(count, _rung_from(count, _SMALLEST_IF_NEEDED))
        wanted = max(_SMALLEST_IF_NEEDED, count * size[divided[0]] // divided[0])
        fitting = (x for x in range(wanted, 0, -1) if not any(size[each] % x for each in divided))
        return min(count, next(fitting))

    def _first_valid(self, size: Size, own: int, values: Iterator[int]) -> Size | None:
        return next(filter(self._is_valid, ({**size, own: each} for each in values)), None)

    def _is_valid(self, size: Size) -> bool:
        own, here = self.own_footprint, self._footprint_of(self.problem_at(size))
        if len(own.shapes) != len(here.shapes):
            return here.outputs is not None
        pairs = (x for row in zip(own.shapes, here.shapes, strict=True) for x in zip(*row))  # noqa: B905
        is_as_complete = here.outputs is not None or own.outputs is None
        return is_as_complete and all(new >= min(old, 2) for old, new in pairs)

    def _footprint_of(self, problem: Problem) -> Footprint:
        if problem.size_key not in self._footprints:
            self._footprints[problem.size_key] = self._measure(problem)
        return self._footprints[problem.size_key]


def _work_of(footprint: Footprint) -> int:
    return footprint.products + _WORK_AN_ELEMENT * footprint.elements


def _ladder(own: int) -> list[int]:
    """The values that a size may take, its own first: 768, 384, 192; or 4,095, 2,047, 1,023."""
    if (factor := own // (own & -own)) <= _LARGEST_KEPT_FACTOR:
        return [own >> halvings for halvings in range((own // factor).bit_length())]
    powers = (1 << bits for bits in reversed(range(own.bit_length())))
    return sorted({power + own % power for power in powers}, reverse=True)


def _rung_from(own: int, least: int) -> int:
    return min((each for each in _ladder(own) if each >= least), default=own)
