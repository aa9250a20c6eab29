"""The errors in code that is still being typed. Nothing is run, and nothing is stored."""

import ast
import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from verification.core.candidate import Candidate, clean_code
from verification.cuda.cache import CompileCache
from verification.cuda.commands import TOOL_LIMITS, nvcc_front_end
from verification.cuda.compile import DEFAULT_ARCHITECTURE, MAIN_FILE
from verification.cuda.ptx.syntax import Place
from verification.cuda.reports import errors_in
from verification.cuda.steps import StepFailedError

Error = tuple[Place, str]

_LIMITS = replace(TOOL_LIMITS, seconds=30)


def errors_of(candidate: Candidate) -> list[Error]:
    """Raises `NotEvaluatedError` or `SandboxError` if nvcc cannot run."""
    files = {name: clean_code(text) for name, text in candidate.files.items()}
    if candidate.entry.lower().endswith(".cu"):
        return list(_errors_in_cuda(candidate.entry, files))
    return [error for name, text in files.items() for error in _syntax_errors(name, text)]


def _syntax_errors(name: str, text: str) -> Iterator[Error]:
    parse = {".py": ast.parse, ".json": json.loads}.get(Path(name).suffix.lower(), str)
    try:
        parse(text)  # type: ignore[operator]
    except (SyntaxError, json.JSONDecodeError) as error:
        yield Place(name, error.lineno or 1), error.msg
    except (ValueError, RecursionError, MemoryError):
        return  # Evaluating says why.


def _errors_in_cuda(entry: str, files: dict[str, str]) -> Iterator[Error]:
    files[MAIN_FILE] = files.pop(entry)
    try:
        with tempfile.TemporaryDirectory() as folder:
            step = nvcc_front_end(MAIN_FILE, files, f"sm_{DEFAULT_ARCHITECTURE}")
            step.run(CompileCache(Path(folder)), _LIMITS)
    except StepFailedError as failure:
        for place, text in errors_in(failure.log, "", *files):
            if place:
                yield Place(entry if place.file == MAIN_FILE else place.file, place.line), text
