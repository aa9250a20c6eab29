"""Identities over 32-bit words, written as text, so that the tests prove the very rules that run.

A variable's letter says what it may stand for:

    x, y, z   any word
    v, w      a word that differs between items and is not read from a table
    t, u      a word read from a table: a gather, or selects among uniform words
    m, n      a uniform word: one that is the same for all items
    k         the constant that the pass is moving
    b         a word that is 0 or 1
"""

from dataclasses import dataclass
from functools import cached_property

from backend.tasks.vliw.compiler.patterns import Pattern, parse


@dataclass(frozen=True)
class Rule:
    text: str

    @cached_property
    def sides(self) -> tuple[Pattern, Pattern]:
        before, arrow, after = self.text.partition("->")
        if not arrow:
            raise SyntaxError("a rule is written as BEFORE -> AFTER")
        return parse(before), parse(after)


# The first that matches is applied.
MOVES = (
    Rule("(x ^ k) ^ m -> x ^ (k ^ m)"),
    Rule("(v ^ k) ^ t -> v ^ (t ^ k)"),
    Rule("(v ^ k) ^ w -> (v ^ w) ^ k"),
    Rule("(v ^ k) & m -> (v & m) ^ (k & m)"),
    Rule("(v ^ k) % 2 -> (v % 2) ^ (k % 2)"),
    Rule("select(x, m, n) ^ k -> select(x, m ^ k, n ^ k)"),
    Rule("select(x, t, u) ^ k -> select(x, t ^ k, u ^ k)"),
    Rule("b ^ 1 -> 1 - b"),
    Rule("(1 - b) == 0 -> b"),
    Rule("select(1 - b, x, y) -> select(b, y, x)"),
)
SELECT_BY_MULTIPLYING = Rule("select(b, m, n) -> multiply_add(b, m - n, n)")
MASK_WHILE_WAITING = Rule("x ^ (t ^ m) -> (x ^ m) ^ t")
MIX_BEFORE_SELECTING = Rule("x ^ select(b, y, z) -> select(b, x ^ y, x ^ z)")
ALL = (*MOVES, SELECT_BY_MULTIPLYING, MASK_WHILE_WAITING, MIX_BEFORE_SELECTING)
