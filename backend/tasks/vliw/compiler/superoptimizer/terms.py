"""Enumerates the terms of up to two operations over a window's inputs, with their sample values."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product

import numpy as np

from backend.tasks.vliw.compiler.patterns import Operation, Pattern, operations_in, substitute
from backend.tasks.vliw.compiler.superoptimizer.samples import Words, evaluate
from backend.tasks.vliw.compiler.superoptimizer.windows import Window
from verification.tasks.vliw.isa import WORD_MASK, arithmetic

_HOLE = "_"


class Terms:
    """A term is a seed, with up to two steps applied to it. The shorter ones come first."""

    def __init__(self, window: Window, samples: Mapping[str, Words]) -> None:
        self._seeds: list[Pattern] = [*samples, *sorted(window.kept, key=repr)]
        self._steps = list(dict.fromkeys(_steps(window.pattern, self._seeds)))
        levels = [np.array([evaluate(each, samples) for each in self._seeds])]
        for _ in range(2):
            held = {**samples, _HOLE: levels[-1]}
            levels.append(np.concatenate([evaluate(step, held) for step in self._steps]))
        self.values: Words = np.concatenate(levels)
        self.counts = np.cumsum([len(level) for level in levels])
        """How many terms have at most no, one and two operations."""

    def pattern(self, index: int) -> Pattern:
        if index < self.counts[0]:
            return self._seeds[index]
        level = int(index >= self.counts[1])
        below = int(self.counts[level - 1]) if level else 0
        step, inner = divmod(index - int(self.counts[level]), int(self.counts[level]) - below)
        return substitute(self._steps[step], _HOLE, self.pattern(below + inner))


def _steps(window: Pattern, seeds: Sequence[Pattern]) -> Iterator[Operation]:
    """One operation each, around a hole."""
    given, factors, shifts = _constants_in(window)
    mixed = {arithmetic(op, *pair) for op in "+^" for pair in combinations(given, 2)}
    mixed |= {arithmetic(op, x, y) for op, x, y in product((">>", "<<"), given, shifts)}
    mixed |= {arithmetic("*", x, y) for x, y in product(given, factors)}
    masks = {mask for count in shifts for mask in (WORD_MASK >> count, 2**count - 1)}
    constants = sorted({*given, *mixed, *masks, 1, 2**31, WORD_MASK} - {0})
    products = {arithmetic("*", *pair) for pair in combinations(factors, 2)}
    multipliers, factors = (
        factors,
        sorted({*factors, *products, *(each + 1 & WORD_MASK for each in factors)} - {0, 1}),
    )

    for op, other in product("+^&|", [*seeds, *constants]):
        yield op, (_HOLE, other)
    yield from (("*", (_HOLE, other)) for other in [*seeds, *factors, *given])
    yield from (("-", (other, _HOLE)) for other in [*seeds, 0, *given])
    yield from (("-", (_HOLE, other)) for other in seeds)
    yield from ((">>", (_HOLE, count)) for count in range(1, 32))
    for factor, addend in product(factors, [*seeds, *given]):
        yield "multiply_add", (_HOLE, factor, addend)
    for each in sorted({*given, *multipliers}):
        yield from (("select", (_HOLE, *sides)) for sides in ((each, 0), (0, each)))


def _constants_in(window: Pattern) -> tuple[list[int], list[int], list[int]]:
    """Those that it mixes in, those that it multiplies by, and its shift counts."""
    given, factors, shifts = set[int](), set[int](), set[int]()
    for op, parts in operations_in(window):
        for place, part in enumerate(parts):
            if not isinstance(part, int):
                continue
            if op in ("<<", ">>") and place:
                shifts.add(min(part, 32))
            elif op == "*" or (op == "multiply_add" and place < 2):
                factors.add(part)
            else:
                given.add(part)
    factors |= {2**count & WORD_MASK for count in shifts}
    return sorted(given - {0}), sorted(factors), sorted(shifts)
