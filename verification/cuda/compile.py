"""Compiles a candidate with nvcc, in the sandbox. One library serves the GPU and the emulator."""

import re
from dataclasses import dataclass
from pathlib import Path

from verification.core.candidate import Candidate, clean_code
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.cuda.cache import CompileCache
from verification.cuda.ptx.syntax import Place
from verification.cuda.reports import Resources, errors_in, resources_in
from verification.cuda.toolchain import Toolchain, ToolchainError
from verification.sandbox import Breach, Limits, Outcome
from verification.sandbox.limits import MEGABYTE

# nvcc passes names through a shell, so the main file always gets this one.
MAIN_FILE = "candidate.cu"
DEFAULT_ARCHITECTURE = 90
LANGUAGE_FLAGS = ("-std=c++17", "-O2", "-lineinfo", "--extended-lambda", "--expt-relaxed-constexpr")

_LIBRARY, _PTX, _LOG, _SYMBOLS = "candidate.so", "candidate.ptx", "nvcc.log", "symbols.txt"
_FLAGS = (
    *LANGUAGE_FLAGS,
    # The runtime is left open, and host frames stay on the stack, to name a fault's line.
    *("-shared", "-cudart", "none", "-Xcompiler", "-fPIC,-g1,-fno-optimize-sibling-calls"),
    *("-Xptxas", "-v", "--keep"),
)
_CUDA_CALL = re.compile(r"(?:__)?(?:cuda|cu|cublas|cusparse|curand|nvtx|nvml)[A-Z]\w*")
_COMPILER_MEMORY = 4096 * MEGABYTE


@dataclass(frozen=True)
class Compiled:
    folder: Path
    candidate: Candidate

    @property
    def library(self) -> Path:
        return self.folder / _LIBRARY

    @property
    def ptx(self) -> str:
        return self._text(_PTX)

    @property
    def resources(self) -> list[Resources]:
        return resources_in(self._text(_LOG))

    @property
    def exports(self) -> list[str]:
        return [name for name, kind in self._symbols if kind == "T"]

    @property
    def cuda_calls(self) -> list[str]:
        imported = (name for name, kind in self._symbols if kind == "U")
        return list(filter(_CUDA_CALL.fullmatch, imported))

    def place(self, file: str, line: int) -> Place:
        """Under the name that the author gave the file."""
        return Place(self.candidate.entry if file == MAIN_FILE else file, line)

    @property
    def _symbols(self) -> list[list[str]]:
        rows = (line.split() for line in self._text(_SYMBOLS).splitlines())
        return [row[:2] for row in rows if len(row) >= 2]

    def _text(self, name: str) -> str:
        return (self.folder / name).read_text("utf-8", errors="replace")


def compile_cuda(
    candidate: Candidate,
    architecture: int,
    seconds: float,
    toolchain: Toolchain,
    cache: CompileCache,
) -> Compiled:
    """Raises `RejectedError` with the compiler's first error."""
    if not candidate.code.strip():
        raise RejectedError(Status.BUILD_ERROR, f"{candidate.entry} is empty")
    files = {name: clean_code(text) for name, text in candidate.files.items()}
    files[MAIN_FILE] = files.pop(candidate.entry)
    flags = [*_FLAGS, f"-arch=sm_{architecture}"]
    limits = Limits(seconds=seconds, memory_bytes=_COMPILER_MEMORY)

    def run_nvcc(sources: dict[str, str]) -> Outcome:
        # Through files, as only the end of a command's output is kept, and the first error counts.
        script = f'"$@" >{_LOG} 2>&1 && nm -DP {_LIBRARY} >{_SYMBOLS}'
        nvcc = [toolchain.nvcc, *flags, f"-L{toolchain.cudart.parent}", MAIN_FILE, "-o", _LIBRARY]
        collected = (_LIBRARY, _PTX, _LOG, _SYMBOLS)
        command = ["/bin/sh", "-c", script, "sh", *map(str, nvcc)]
        return toolchain.run(command, sources, limits, collect=collected)

    def make() -> dict[str, bytes]:
        outcome = run_nvcc(files)
        if outcome.breach:
            status = Status.TIMEOUT if outcome.breach is Breach.TIME else Status.BUILD_ERROR
            raise RejectedError(status, f"nvcc {limits.describe(outcome.breach)}")
        if outcome.exit_code:
            # The candidate is blamed only by a compiler that is known to work.
            cache.entry([flags, toolchain.versions], lambda: _must_work(run_nvcc({MAIN_FILE: ""})))
            raise _rejection(outcome, candidate.entry)
        return dict(outcome.files)

    return Compiled(cache.entry([files, flags, toolchain.versions], make), candidate)


def _log_of(outcome: Outcome) -> str:
    return outcome.files.get(_LOG, b"").decode(errors="replace") + outcome.output


def _must_work(outcome: Outcome) -> dict[str, bytes]:
    if outcome.exit_code or outcome.breach:
        raise ToolchainError(f"nvcc cannot compile even an empty file: {_log_of(outcome)[:500]}")
    return {}


class CompileError(RejectedError):
    def __init__(self, message: str, place: dict[str, object] | None, log: str) -> None:
        super().__init__(Status.BUILD_ERROR, message, place)
        self.log = log


def _rejection(outcome: Outcome, entry: str) -> CompileError:
    log = _log_of(outcome)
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
