"""Proves with Z3 that the two sides of a rule are equal for all 32-bit words."""

import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import z3

from backend.tasks.vliw.compiler.patterns import Pattern
from backend.tasks.vliw.compiler.rules import Rule

WORD = z3.BitVecSort(32)
# Steps and not seconds, so that a busy machine proves as much as an idle one.
_MOST_STEPS = 10_000_000


def word(number: int) -> Any:
    return z3.BitVecVal(number, WORD)


MEANINGS: Mapping[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "^": operator.xor,
    "&": operator.and_,
    "|": operator.or_,
    "<<": lambda x, y: x * z3.simplify(word(1) << y),  # The solver is far quicker with products.
    ">>": z3.LShR,
    "%": z3.URem,
    "//": z3.UDiv,
    "<": lambda x, y: z3.If(z3.ULT(x, y), word(1), word(0)),
    "==": lambda x, y: z3.If(x == y, word(1), word(0)),
    "select": lambda condition, x, y: z3.If(condition != 0, x, y),
    "multiply_add": lambda x, y, z: x * y + z,
}


@lru_cache(maxsize=1024)
def doubt_about(rule: Rule) -> str | None:
    """None if it is proved, and otherwise why it is not."""
    return difference(*map(_term, rule.sides))


def difference(left: Any, right: Any) -> str | None:
    """None if the two terms are always equal."""
    # Steps are counted by context, and what it has solved before changes their number.
    context = z3.Context()
    simplify = z3.With("simplify", som=True, ctx=context)
    solver = z3.Then(simplify, "qfaufbv", ctx=context).solver()
    solver.set(rlimit=_MOST_STEPS)
    solver.add((left != right).translate(context))
    if (result := solver.check()) == z3.unsat:
        return None
    if result == z3.unknown:
        return f"it cannot be proved in {_MOST_STEPS:,} steps of the solver"
    model = solver.model()
    values = ", ".join(sorted(f"{each} = {model[each]}" for each in model))
    return f"it is false for {values or 'every word'}"


def _term(pattern: Pattern) -> Any:
    if isinstance(pattern, int):
        return word(pattern)
    if isinstance(pattern, str):
        return z3.ZeroExt(31, z3.BitVec("b", 1)) if pattern == "b" else z3.Const(pattern, WORD)
    op, parts = pattern
    return MEANINGS[op](*map(_term, parts))
