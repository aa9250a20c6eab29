"""The emulator's entry point: `Emulator(compiled, cache).run(calls)`."""

import functools
from collections.abc import Sequence
from pathlib import Path

from verification.cuda.cache import CompileCache
from verification.cuda.commands import build_native, run_gxx
from verification.cuda.compile import MAIN_FILE, Compiled
from verification.cuda.ptx.parse import parse_ptx
from verification.cuda.ptx.syntax import UnsupportedError
from verification.cuda.runner import Runner, build_harness
from verification.emulator.translate import translate

_HERE = Path(__file__).resolve().parent
# -O1 runs nearly as fast as -O2 here, and compiles in half the time.
_FLAGS = (
    *("-O1", "-w", "-shared", "-fPIC", "-fvisibility=hidden", "-fwrapv"),
    *("-fno-strict-aliasing", "-ffp-contract=off", "-frounding-math", "-fno-math-errno"),
)


class Emulator(Runner):
    """It stands in for CUDA's runtime, with the library's kernels translated to C.

    `observers` are C++ sources, for those that it lacks. Raises `UnsupportedError` for a module
    that cannot be translated at all.
    """

    def __init__(
        self, compiled: Compiled, cache: CompileCache, observers: Sequence[Path] = ()
    ) -> None:
        built = [build_runtime(cache), *(build_observer(cache, each) for each in observers)]
        objects = {f"{number}.o": path.read_bytes() for number, path in enumerate(built)}
        flags = [*_FLAGS, "-x", "c", "kernels.c", "-x", "none", *objects]
        files = {"kernels.c": _translated(compiled, cache), **objects}
        runtime = run_gxx(cache, flags, files, "the emulator cannot compile the kernels")
        super().__init__("emulator", compiled, build_harness(cache), [runtime])


def build_runtime(cache: CompileCache) -> Path:
    return build_native(cache, sorted(_HERE.glob("runtime/*.cpp")), ["-c"])


def build_observer(cache: CompileCache, source: Path) -> Path:
    return build_native(cache, [source], ["-c"])


def _translated(compiled: Compiled, cache: CompileCache) -> bytes:
    def make() -> dict[str, bytes]:
        registers = {each.symbol: each.registers for each in compiled.resources}
        try:
            source = translate(parse_ptx(compiled.ptx, MAIN_FILE), registers, compiled.cuda_calls)
        except UnsupportedError as error:
            raise UnsupportedError(f"the emulator does not support {error}") from None
        return {"kernels.c": source.encode()}

    key = [compiled.library.parent.name, _translator_source()]
    return (cache.entry(key, make) / "kernels.c").read_bytes()


@functools.cache
def _translator_source() -> list[str]:
    files = [*_HERE.glob("*.py"), *(_HERE.parent / "cuda" / "ptx").glob("*.py")]
    return [file.read_text("utf-8") for file in sorted(files)]
