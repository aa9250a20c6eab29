"""The numbers that a Python file's sizes are made of, and the file with other numbers there."""

import ast
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

UNNAMED = "every "
"""How the name of a number begins that stands in a function."""

_DRAWING_FUNCTIONS = ("get_inputs", "get_init_inputs")


@dataclass(frozen=True)
class Number:
    value: int
    nodes: tuple[ast.expr, ...]


def parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None


def constants_in(source: str) -> Iterator[tuple[str, ast.expr]]:
    """What is assigned at the top of the file, and is made of numbers."""
    try:
        statements = parsed(source).body
    except SyntaxError:
        return
    for statement in statements:
        pairs: list[tuple[ast.expr, ast.expr]] = []
        match statement:
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                pairs += zip(names, values, strict=False)
            case ast.Assign(targets=names, value=value):
                pairs += ((name, value) for name in names)
            case ast.AnnAssign(target=name, value=ast.expr() as value):
                pairs.append((name, value))
        for target, assigned in pairs:
            parts = list(ast.walk(assigned))
            is_numeric = not any(
                isinstance(each, ast.Call | ast.Attribute | ast.Lambda)
                or (isinstance(each, ast.Constant) and isinstance(each.value, str))
                for each in parts
            )
            if isinstance(target, ast.Name) and is_numeric:
                yield target.id, assigned


def numbers_in(source: str) -> dict[str, Number]:
    """Whole numbers among the constants, by name, and in the functions that draw the inputs."""
    found: dict[str, Number] = {}
    for name, node in constants_in(source):
        is_listed = isinstance(node, ast.Tuple | ast.List)
        for place, each in enumerate(getattr(node, "elts", [node])):
            # In `height = width = 256` one number has two names.
            is_new = not any(each in known.nodes for known in found.values())
            if is_new and (value := _whole_number(each)):
                found[f"{name}[{place}]" if is_listed else name] = Number(value, (each,))
    for function in drawing_functions(source):
        for each in ast.walk(function):
            if isinstance(each, ast.Constant) and (value := _whole_number(each)):
                earlier = found.get(name := f"{UNNAMED}{value}", Number(value, ()))
                found[name] = Number(value, (*earlier.nodes, each))
    return found


def drawing_functions(source: str) -> list[ast.FunctionDef]:
    try:
        functions = (each for each in parsed(source).body if isinstance(each, ast.FunctionDef))
    except SyntaxError:
        return []
    return [each for each in functions if each.name in _DRAWING_FUNCTIONS]


def with_constants(source: str, values: Mapping[str, str]) -> str:
    found = constants_in(source) if values else ()
    return _replaced(source, {node: values[name] for name, node in found if name in values})


def with_numbers(source: str, values: Mapping[str, int]) -> str:
    found = numbers_in(source) if values else {}
    known = values.keys() & found.keys()
    return _replaced(source, {node: str(values[x]) for x in known for node in found[x].nodes})


def _whole_number(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(value=value) if type(value) is int:
            return value
        case ast.BinOp(left=left, op=op, right=right):
            first, second = _whole_number(left), _whole_number(right)
            if first and second and isinstance(op, ast.Mult):
                return first * second
            if first and second and 0 < second < 64 and isinstance(op, ast.Pow | ast.LShift):
                return int(first**second) if isinstance(op, ast.Pow) else first << second
    return None


def _replaced(source: str, texts: Mapping[ast.expr, str]) -> str:
    """Values are replaced in place, so derived constants follow and lines keep their numbers."""
    rows = [row.encode() for row in source.split("\n")]
    for node in sorted(texts, key=lambda each: (each.lineno, each.col_offset), reverse=True):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        before, after = rows[first][: node.col_offset], rows[last][node.end_col_offset :]
        rows[first : last + 1] = [before + texts[node].encode() + after, *[b""] * (last - first)]
    return b"\n".join(rows).decode() if texts else source
