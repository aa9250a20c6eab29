"""Looks for other ways to compute one window.

Two enumerated terms are joined by an operation that can be undone, so the second is looked up and
not tried: that covers the square of their number. A last constant is solved for, whatever it is.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backend.tasks.vliw.compiler.patterns import Operation, Pattern, operations_in, variables_in
from backend.tasks.vliw.compiler.superoptimizer.samples import Words, evaluate, samples_for
from backend.tasks.vliw.compiler.superoptimizer.terms import Terms
from backend.tasks.vliw.compiler.superoptimizer.windows import Window
from verification.tasks.vliw.isa import WORD_MASK

_FIRST_SAMPLES, _ALL_SAMPLES = 12, 1024
_MOST_MATCHES = 200
_HASH_WEIGHTS = np.random.default_rng(0).integers(0, 2**64, _FIRST_SAMPLES, np.uint64) | 1
_UNDOING: Mapping[str, np.ufunc] = {"^": np.bitwise_xor, "+": np.subtract, "-": np.add}


class Cost(NamedTuple):
    arithmetic: int
    flow: int


def replacements(window: Window) -> list[Pattern]:
    """The best that needs less of some engine, for each number of selects. None is proved yet."""
    variables, before = variables_in(window.pattern), _cost(window.pattern, window)
    few, many = samples_for(variables, _FIRST_SAMPLES), samples_for(variables, _ALL_SAMPLES)
    wanted = evaluate(window.pattern, many)
    found = map(_fused, _matches(Terms(window, few), evaluate(window.pattern, few), sum(before)))
    best: dict[int, Pattern] = {}
    for each in sorted(found, key=lambda each: (_cost(each, window), _is_exact(each))):
        cost = _cost(each, window)
        # A constant that is left for last may cost nothing: the next operation may take it over.
        is_deferred = _is_exact(window.pattern) and not _is_exact(each)
        saves = cost.arithmetic - is_deferred < before.arithmetic or cost.flow < before.flow
        is_short = (
            sum(cost) <= sum(before) + (cost.flow < before.flow) and cost.flow <= before.flow + 1
        )
        if saves and is_short and cost.flow not in best and (evaluate(each, many) == wanted).all():
            best[cost.flow] = each
    return list(best.values())


def _matches(terms: Terms, wanted: Words, budget: int) -> Iterator[Pattern]:
    values = terms.values
    for index in _first(~(values != wanted).any(axis=1)):
        yield terms.pattern(index)
    yield from _affine_matches(terms, wanted)
    # The first term is the shorter of the two.
    firsts = values[: terms.counts[min(max(budget - 1, 0) // 2, 2)]]
    for solved in (None, "^", "+"):
        hashes = _hashes(values, solved)
        known, places = np.unique(hashes, return_index=True)
        for op in "^+-" if solved is None else solved.replace("+", "+-"):
            needed = _hashes(_UNDOING[op](wanted, firsts), solved)
            for first, second in _joined(needed, known, places):
                joined: Pattern = op, (terms.pattern(second), terms.pattern(first))
                yield _with_constant(joined, solved, wanted, op, values[second], values[first])
        if solved:
            for index in _first(hashes == _hashes(wanted, solved)):
                constant = int(_UNDOING[solved](wanted, values[index])[0])
                yield solved, (terms.pattern(index), constant)


def _with_constant(
    joined: Pattern, solved: str | None, wanted: Words, op: str, left: Words, right: Words
) -> Pattern:
    if solved is None:
        return joined
    got = evaluate((op, ("x", "y")), {"x": left, "y": right})
    constant = int(_UNDOING[solved](wanted, got)[0])
    return (solved, (joined, constant)) if constant else joined


def _affine_matches(terms: Terms, wanted: Words) -> Iterator[Pattern]:
    """Terms t for which the window is t × m + n. One odd difference of samples gives m."""
    steps, wanted_steps = terms.values - terms.values[:, :1], wanted - wanted[:1]
    rows, odd = np.arange(len(steps)), (steps & 1).argmax(axis=1)
    divisors = inverses = steps[rows, odd]
    for _ in range(4):  # Newton's method doubles the correct bits of an inverse modulo 2^32.
        inverses = inverses * (2 - divisors * inverses)
    factors = wanted_steps[odd] * inverses
    for index in _first((steps * factors[:, None] == wanted_steps).all(axis=1)):
        factor, term = int(factors[index]), terms.pattern(index)
        addend = int(wanted[0]) - int(terms.values[index, 0]) * factor & WORD_MASK
        yield ("multiply_add", (term, factor, addend)) if addend else ("*", (term, factor))


def _hashes(values: Words, up_to: str | None) -> NDArray[np.uint64]:
    """Equal for values that differ only by a constant that is xored or added, if that is asked."""
    if up_to:
        values = _UNDOING[up_to](values, values[..., :1])
    return np.asarray(np.einsum("...s,s", values, _HASH_WEIGHTS, dtype=np.uint64))


def _joined(
    needed: NDArray[np.uint64], known: NDArray[np.uint64], places: NDArray[np.intp]
) -> Iterator[tuple[int, int]]:
    """Pairs of terms, the shortest first."""
    order = np.argsort(needed)  # A search for sorted keys stays in the processor's cache.
    at = np.searchsorted(known, needed[order]) % len(known)
    is_found = known[at] == needed[order]
    firsts, seconds = order[is_found], places[at[is_found]]
    shortest = np.lexsort((seconds, firsts))[:_MOST_MATCHES]
    return zip(firsts[shortest].tolist(), seconds[shortest].tolist(), strict=True)


def _first(is_match: NDArray[np.bool_]) -> Iterator[int]:
    return islice(map(int, np.flatnonzero(is_match)), _MOST_MATCHES)


def _fused(pattern: Pattern) -> Pattern:
    match pattern:
        case ("+", (("*", (x, y)), z)) | ("+", (z, ("*", (x, y)))):
            return _fused(("multiply_add", (x, y, z)))
        case (op, parts):
            return op, tuple(map(_fused, parts))
    return pattern


def _is_exact(pattern: Pattern) -> bool:
    """Whether it does not end by xoring or adding a constant."""
    match pattern:
        case ("^" | "+", parts):
            return not any(isinstance(part, int) for part in parts)
    return True


def _cost(pattern: Pattern, window: Window) -> Cost:
    needed: set[Operation] = {each for each in operations_in(pattern) if each not in window.kept}
    selects = sum(op == "select" for op, _ in needed)
    return Cost(len(needed) - selects, selects)
