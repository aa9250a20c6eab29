"""Expressions over 32-bit words, as the two sides of a rule are written."""

import ast
from collections.abc import Iterator, Mapping

Operation = tuple[str, tuple["Pattern", ...]]
Pattern = str | int | Operation
"""A variable, a constant or an operation."""

COMMUTATIVE = ("+", "*", "^", "&", "|", "==")
FUNCTIONS = ("select", "multiply_add")
OPERATORS: Mapping[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Mod: "%",
    ast.BitXor: "^",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.Lt: "<",
    ast.Eq: "==",
}


def parse(text: str) -> Pattern:
    """Raises `SyntaxError`."""
    return _pattern(ast.parse(text.strip(), mode="eval").body)


def spell(pattern: Pattern, *, is_operand: bool = False) -> str:
    if isinstance(pattern, str):
        return pattern
    if isinstance(pattern, int):
        return str(pattern) if pattern < 2**16 else f"0x{pattern:X}"
    op, parts = pattern
    if op in FUNCTIONS:
        return f"{op}({', '.join(map(spell, parts))})"
    text = f" {op} ".join(spell(part, is_operand=True) for part in parts)
    return f"({text})" if is_operand else text


def parts_of(pattern: Pattern) -> Iterator[Pattern]:
    """Itself and all that is in it, each as often as it is written."""
    yield pattern
    for part in pattern[1] if isinstance(pattern, tuple) else ():
        yield from parts_of(part)


def operations_in(pattern: Pattern) -> set[Operation]:
    """One that is written twice is computed once."""
    return {part for part in parts_of(pattern) if isinstance(part, tuple)}


def variables_in(pattern: Pattern) -> set[str]:
    return {part for part in parts_of(pattern) if isinstance(part, str)}


def substitute(pattern: Pattern, variable: str, by: Pattern) -> Pattern:
    if isinstance(pattern, tuple):
        return pattern[0], tuple(substitute(part, variable, by) for part in pattern[1])
    return by if pattern == variable else pattern


def _pattern(expression: ast.expr) -> Pattern:
    match expression:
        case ast.Name(name):
            return name
        case ast.Constant(int(number)) if number < 2**32:
            return int(number)
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in OPERATORS:
            return OPERATORS[type(op)], (_pattern(left), _pattern(right))
        case ast.Call(ast.Name(function), [_, _, _] as arguments, []) if function in FUNCTIONS:
            return function, tuple(map(_pattern, arguments))
    raise SyntaxError(f"a rule cannot hold {ast.unparse(expression)}")
