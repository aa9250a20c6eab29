"""The numbers that are written into a candidate, any of which may be a size that it counts on."""

import ast
import math
import re
from collections.abc import Iterator, Mapping

from verification.tasks.operators.constants import drawing_functions, parsed

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/|#(?!\s*(?:define|if|elif|pragma)\b).*")
_NUMBER = r"(?:0x[\da-f]+|\d[\d_]*\.?\d*(?:e-?\d+)?)"
_PRODUCT = re.compile(rf"(?<![\w.]){_NUMBER}(?:[uflUFL]*\s*(?:\*\*?|<<)\s*{_NUMBER})*", re.I)


def numbers_written_in(files: Mapping[str, str]) -> set[int]:
    """With their products, as in `64 * 64`, and what they are the reciprocals of."""
    found: set[float] = set()
    for name, text in files.items():
        code = _without_unused_parts(text) if name.endswith(".py") else text
        # In Python, two slashes divide.
        code = re.sub(r"(?m)^([^;{}\n]*[\w)\]]\s*)//(?=\s*[\w(])", r"\1/", code)
        for product in _PRODUCT.findall(_COMMENT.sub("", code)):
            factors = [*map(_value, re.findall(_NUMBER, product, re.IGNORECASE))]
            found |= {*factors, math.prod(factors)}
            if re.search(r"\*\*|<<", product) and factors[-1] < 64:
                found.add(2 ** factors[-1] * (factors[0] if "<<" in product else 1))
    found |= {1 / each for each in found if 0 < each < 1}
    return {round(x) for x in found if 1 < x < 2**63 and math.isclose(x, round(x), rel_tol=1e-5)}


def _value(text: str) -> float:
    return int(text[:18], 16) if text[:2].lower() == "0x" else float(text.replace("_", ""))


def _without_unused_parts(source: str) -> str:
    rows = source.split("\n")
    for node in _unused_parts(source):
        for number in range(node.lineno - 1, node.end_lineno or 0):
            rows[number] = ""
    return "\n".join(rows)


def _unused_parts(source: str) -> Iterator[ast.stmt]:
    """Docstrings, the script's own test, and its copy of the problem's inputs."""
    yield from drawing_functions(source)
    for node in ast.walk(parsed(source)):
        match node:
            case ast.Expr(ast.Constant()) | ast.If(ast.Compare(ast.Name("__name__"))):
                yield node
