"""Builds the library that stands in for CUDA's runtime, with one candidate's kernels in it."""

import functools
from pathlib import Path

from verification.cuda.cache import CompileCache
from verification.cuda.compile import MAIN_FILE, Compiled
from verification.cuda.native import build_native
from verification.cuda.ptx.parse import parse_ptx
from verification.cuda.ptx.syntax import UnsupportedError
from verification.cuda.toolchain import Toolchain, ToolchainError
from verification.emulator.translate import translate
from verification.sandbox import Limits
from verification.sandbox.limits import MEGABYTE

_HERE = Path(__file__).resolve().parent
_RUNTIME = _HERE / "runtime"
_LIBRARY = "emulated.so"
# -O1 runs nearly as fast as -O2 here, and compiles in half the time.
_FLAGS = (
    *("-O1", "-w", "-shared", "-fPIC", "-fvisibility=hidden", "-fwrapv"),
    *("-fno-strict-aliasing", "-ffp-contract=off", "-frounding-math", "-fno-math-errno"),
)
_LIMITS = Limits(seconds=600, memory_bytes=4096 * MEGABYTE)


def build_runtime(toolchain: Toolchain, cache: CompileCache) -> Path:
    """The part that all candidates share, as an object file."""
    return build_native(toolchain, cache, sorted(_RUNTIME.glob("*.cpp")), ["-c"])


def build_emulated(compiled: Compiled, toolchain: Toolchain, cache: CompileCache) -> Path:
    """Raises `UnsupportedError` for a module that cannot be translated at all."""
    runtime = build_runtime(toolchain, cache)

    def make() -> dict[str, bytes]:
        registers = {each.symbol: each.registers for each in compiled.resources}
        try:
            source = translate(parse_ptx(compiled.ptx, MAIN_FILE), registers, compiled.cuda_calls)
        except UnsupportedError as error:
            raise UnsupportedError(f"the emulator does not support {error}") from None
        command: list[str | Path] = [toolchain.cxx, *_FLAGS, "-I", _RUNTIME, "-o", _LIBRARY]
        command += ["-x", "c", "kernels.c", "-x", "none", runtime]
        # The C derives from a stranger's code, so it is compiled in the sandbox too.
        outcome = toolchain.run(
            command,
            {"kernels.c": source},
            _LIMITS,
            readable=[_RUNTIME, runtime],
            collect=[_LIBRARY],
        )
        if outcome.breach or outcome.exit_code:
            cause = _LIMITS.describe(outcome.breach) if outcome.breach else outcome.output[-800:]
            raise ToolchainError(f"the emulator cannot compile the kernels: {cause}")
        return dict(outcome.files)

    key = [compiled.folder.name, runtime.parent.name, _translator_source()]
    return cache.entry(key, make) / _LIBRARY


@functools.cache
def _translator_source() -> list[str]:
    files = [*_HERE.glob("*.py"), *(_HERE.parent / "cuda" / "ptx").glob("*.py")]
    return [file.read_text("utf-8") for file in sorted(files)]
