"""A problem file, as far as it can be known without running it."""

import ast
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from verification.core.candidate import Candidate, clean_code, read_text
from verification.core.errors import InputError
from verification.core.options import Files
from verification.cuda.gpu import Gpu
from verification.tasks.operators.constants import (
    constants_in,
    numbers_in,
    parsed,
    with_constants,
    with_numbers,
)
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
    """The constants that the user has replaced. With those, it is at its own size."""
    reduced: Mapping[str, int] = field(default_factory=dict)
    """The numbers that we have made smaller."""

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
        return {name: ast.unparse(value) for name, value in constants_in(self.written)}

    @cached_property
    def numbers(self) -> dict[str, int]:
        """At its own size."""
        found = numbers_in(with_constants(self.written, self.sizes))
        return {name: each.value for name, each in found.items()}

    @cached_property
    def source(self) -> str:
        return with_numbers(with_constants(self.written, self.sizes), self.reduced)

    @property
    def size_key(self) -> str:
        return ",".join(f"{name}={value}" for name, value in sorted(self.reduced.items()))

    def at(self, numbers: Mapping[str, int]) -> "Problem":
        reduced = {name: value for name, value in numbers.items() if value != self.numbers[name]}
        return replace(self, reduced=reduced)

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
            for name, value in (constants_in(candidate.code) if self.sizes else ())
            if name in self.sizes and ast.unparse(value) == self.constants[name]
        }
        code = with_constants(candidate.code, repeated)
        own = {x: each.value for x, each in numbers_in(code).items()} if self.reduced else {}
        alike = {x: value for x, value in self.reduced.items() if own.get(x) == self.numbers[x]}
        return files | {candidate.entry: with_numbers(code, alike)}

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
    nodes = list(ast.walk(parsed(source)))
    assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return assigned | {n.name for n in nodes if isinstance(n, ast.ClassDef | ast.FunctionDef)}


class Setup(NamedTuple):
    """What the reference and the candidate are both run with."""

    problem: Problem
    options: ProblemOptions
    gpu: Gpu | None
    cache: Path
