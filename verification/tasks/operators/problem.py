"""A problem file, as far as it can be known without running it."""

import ast
import hashlib
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from verification.core.candidate import Candidate, clean_code, read_text
from verification.core.errors import InputError
from verification.core.options import Files
from verification.cuda.gpu import Gpu
from verification.tasks.operators.options import ProblemOptions, ProblemSource, sizes_in

PROBLEM_FILE = "_problem.py"
"""Its name in a sandbox."""

_HERE = Path(__file__).parent
_STARTER_TITLES = {"cpp": "C++ for the CPU", "triton": "Triton", "cuda": "CUDA", "hip": "HIP"}


@dataclass(frozen=True)
class Problem:
    name: str
    written: str
    sizes: Mapping[str, str]
    """The constants that are replaced."""

    @classmethod
    def of(cls, source: ProblemSource) -> "Problem":
        path = path_of(source)
        problem = cls(path.stem[:60], checked_source(path), sizes_in(source.set))
        if unknown := problem.sizes.keys() - problem.constants.keys():
            known = ", ".join(problem.constants) or "none"
            raise InputError(f"{path.name} has no constant {min(unknown)} to set; it has: {known}")
        return problem

    @property
    def constants(self) -> dict[str, str]:
        return {name: ast.unparse(value) for name, value in _constants(self.written)}

    @property
    def source(self) -> str:
        return _replaced(self.written, self.sizes)

    @property
    def title(self) -> str:
        """Equal for problems whose results can be compared."""
        digest = hashlib.sha256(self.written.strip().encode()).hexdigest()[:8]
        return " ".join([self.name, digest, *(f"{key}={each}" for key, each in self.sizes.items())])

    def files_of(self, candidate: Candidate) -> dict[str, str]:
        """Candidates often repeat the problem's constants, which must then change with them."""
        files = {name: clean_code(text) for name, text in candidate.files.items()}
        repeated = {
            name: self.sizes[name]
            for name, value in (_constants(candidate.code) if self.sizes else ())
            if name in self.sizes and ast.unparse(value) == self.constants[name]
        }
        return files | {candidate.entry: _replaced(candidate.code, repeated)}

    def starters(self) -> dict[str, Candidate]:
        """A shipped problem has some, also as a copy under another name."""
        shipped = (path for path in _HERE.glob("problems/*.py") if read_text(path) == self.written)
        family = next(shipped, Path("none")).stem
        paths = {kind: _HERE / "starters" / f"{family}_{kind}.py" for kind in _STARTER_TITLES}
        if family == "gemm_bf16":
            paths["triton"] = _HERE / "starters" / "gemm_triton.py"
        return {
            _STARTER_TITLES[kind]: Candidate.of(path.name, read_text(path))
            for kind, path in paths.items()
            if path.exists()
        }


def path_of(source: ProblemSource) -> Path:
    return source.problem_file or _HERE / "problems" / f"{source.example}.py"


def checked_source(path: Path) -> str:
    source = clean_code(read_text(path))
    try:
        defined = names_defined(source)
    except SyntaxError as error:
        raise InputError(f"{path.name}, line {error.lineno}: {error.msg}") from None
    if missing := [name for name in ("Model", "get_inputs") if name not in defined]:
        swapped = " Is it the candidate? The problem comes first." * ("ModelNew" in defined)
        raise InputError(f"the problem {path.name} must define {' and '.join(missing)}.{swapped}")
    return source


def read_problem(path: Path) -> Files:
    return {path.name: checked_source(path).encode()}


def names_defined(source: str) -> set[str]:
    """Raises `SyntaxError`."""
    nodes = list(ast.walk(_parsed(source)))
    assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return assigned | {n.name for n in nodes if isinstance(n, ast.ClassDef | ast.FunctionDef)}


def _parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None


def _constants(source: str) -> Iterator[tuple[str, ast.expr]]:
    """What is assigned at the top of the file, and is made of numbers."""
    try:
        statements = _parsed(source).body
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


def _replaced(source: str, values: Mapping[str, str]) -> str:
    """Values are replaced in place, so derived constants follow and lines keep their numbers."""
    if not values:
        return source
    rows = [row.encode() for row in source.split("\n")]
    chosen = {node: values[name] for name, node in _constants(source) if name in values}
    for node in reversed(chosen):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        joined = (
            rows[first][: node.col_offset]
            + chosen[node].encode()
            + rows[last][node.end_col_offset :]
        )
        rows[first : last + 1] = [joined, *[b""] * (last - first)]
    return b"\n".join(rows).decode()


class Setup(NamedTuple):
    """What the reference and the candidate are both run with."""

    problem: Problem
    options: ProblemOptions
    gpu: Gpu | None
    cache: Path
