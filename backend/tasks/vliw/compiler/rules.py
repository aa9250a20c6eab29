"""Identities over 32-bit words, written as text, so that the tests prove the very rules that run.

A variable's letter says what it may stand for:

    x, y, z   any word
    v, w      a word that differs between items and is not read from a table
    t, u      a word read from a table: a gather, or selects among uniform words
    m, n      a uniform word: one that is the same for all items
    k         the constant that the pass is moving
    b         a word that is 0 or 1
"""

import ast
from dataclasses import dataclass
from functools import cached_property

Pattern = str | int | tuple[str, tuple["Pattern", ...]]

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Mod: "%",
    ast.BitXor: "^",
    ast.BitAnd: "&",
    ast.Eq: "==",
}


@dataclass(frozen=True)
class Rule:
    text: str

    @cached_property
    def sides(self) -> tuple[Pattern, Pattern]:
        before, after = (ast.parse(side.strip(), mode="eval") for side in self.text.split("->"))
        return _pattern(before.body), _pattern(after.body)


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


def _pattern(expression: ast.expr) -> Pattern:
    match expression:
        case ast.Name(name) | ast.Constant(int(name)):
            return name
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            return _OPERATORS[type(operator)], (_pattern(left), _pattern(right))
        case ast.Call(ast.Name(function), arguments):
            return function, tuple(map(_pattern, arguments))
    raise SyntaxError(f"a rule cannot hold {ast.unparse(expression)}")
