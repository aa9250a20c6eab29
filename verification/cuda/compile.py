"""Compiles a candidate with nvcc, in the sandbox. One library serves the GPU and the emulator."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from verification.core.candidate import Candidate, clean_code
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.cuda.cache import CompileCache
from verification.cuda.commands import LIBRARY, TOOL_LIMITS, host_tool, nvcc_library, ptx_name
from verification.cuda.ptx.syntax import Place
from verification.cuda.reports import Resources, errors_in, resources_in
from verification.cuda.steps import Built, Step, StepFailedError, candidates_fault, machines_fault
from verification.cuda.toolchain import find_toolchain

# nvcc passes names through a shell, so the main file always gets this one.
MAIN_FILE = "candidate.cu"
DEFAULT_ARCHITECTURE = 90

_PTX = ptx_name(MAIN_FILE)
CUDA_CALL = re.compile(
    r"(?:__)?(?:cu(?:da|blas|dnn|fft|rand|solver|sparse|tensor|pti)?|nccl|npp[is]?|nv(?:tx|ml|rtc))"
    r"[A-Z]\w*"
)


@dataclass(frozen=True)
class Compiled:
    candidate: Candidate
    built: Built
    symbols: list[list[str]]
    """The name and kind of each, as nm gives them."""

    @property
    def library(self) -> Path:
        return self.built.paths[LIBRARY]

    @property
    def ptx(self) -> str:
        return self.built.text(_PTX)

    @property
    def resources(self) -> list[Resources]:
        return resources_in(self.built.log)

    @property
    def exports(self) -> list[str]:
        return [name for name, kind in self.symbols if kind == "T"]

    @property
    def cuda_calls(self) -> list[str]:
        imported = (name for name, kind in self.symbols if kind == "U")
        return list(filter(CUDA_CALL.fullmatch, imported))

    def place(self, file: str, line: int) -> Place:
        """The place, under the name that the author gave the file."""
        return Place(self.candidate.entry if file == MAIN_FILE else file, line)


def compile_cuda(
    candidate: Candidate, architecture: int, seconds: float, cache: CompileCache
) -> Compiled:
    """Raises `RejectedError` with the compiler's first error."""
    if not candidate.code.strip():
        raise RejectedError(Status.BUILD_ERROR, f"{candidate.entry} is empty")
    files = {name: clean_code(text) for name, text in candidate.files.items()}
    files[MAIN_FILE] = files.pop(candidate.entry)
    step = nvcc_library(MAIN_FILE, files, f"sm_{architecture}")
    limits = replace(TOOL_LIMITS, seconds=seconds)

    @machines_fault("nvcc cannot compile even an empty file")
    def control() -> None:
        replace(step, inputs={MAIN_FILE: ""}).run(cache, limits)

    with candidates_fault("nvcc", control, lambda failure: _rejection(failure, candidate.entry)):
        built = step.run(cache, limits)
    symbols = symbols_in({LIBRARY: built.paths[LIBRARY].read_bytes()}, cache, "-D")
    return Compiled(candidate, built, symbols)


def symbols_in(
    files: Mapping[str, bytes], cache: CompileCache, flag: str = "-g"
) -> list[list[str]]:
    nm = host_tool(find_toolchain().binutil("nm"))
    with machines_fault("nm cannot read what was compiled"):
        listed = Step(nm, [flag, "-P", *files], files, []).run(cache, TOOL_LIMITS)
    rows = (line.split() for line in listed.log.splitlines())
    return [row[:2] for row in rows if len(row) >= 2]


class CompileError(RejectedError):
    def __init__(self, message: str, place: dict[str, object] | None, log: str) -> None:
        super().__init__(Status.BUILD_ERROR, message, place)
        self.log = log


def _rejection(failure: StepFailedError, entry: str) -> CompileError:
    log, outcome = failure.log, failure.outcome
    errors = errors_in(log, outcome.files.get(_PTX, b"").decode(errors="replace"), MAIN_FILE)
    log = log.replace(MAIN_FILE, entry)[:8192]
    if not errors:
        return CompileError(f"nvcc {outcome.ending}: {log.strip()[-300:]}", None, log)
    (place, text), more = errors[0], f" (and {len(errors) - 1} more)" if errors[1:] else ""
    if place is None:
        return CompileError(f"{entry}: {text}{more}", None, log)
    file = entry if place.file == MAIN_FILE else place.file
    message = f"{file}, line {place.line}: {text}{more}"
    return CompileError(message, {"file": file, "line": place.line}, log)
