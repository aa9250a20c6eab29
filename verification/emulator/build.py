"""Builds the library that stands in for CUDA's runtime, with some kernels translated into it."""

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from verification.cuda.cache import CompileCache
from verification.cuda.commands import build_native, run_gxx
from verification.cuda.ptx.syntax import UnsupportedError

_HERE = Path(__file__).resolve().parent
# -O1 runs nearly as fast as -O2 here, and compiles in half the time.
_FLAGS = (
    *("-O1", "-fcaller-saves", "-w", "-shared", "-fPIC", "-fvisibility=hidden", "-fwrapv"),
    *("-fno-strict-aliasing", "-ffp-contract=off", "-frounding-math", "-fno-math-errno"),
)
OWN_SYMBOLS = "-Wl,-Bsymbolic,--default-symver"
"""For a process that may load the real runtime too. No other library then binds to ours."""
# Optimizing these would only lengthen the first build.
_SELDOM_RUN = ("api_*.cpp", "faults.cpp", "race_messages.cpp")
# Thrust and CUB bring so many kernels that optimizing them takes longer than it saves.
_LARGEST_OPTIMIZED_SOURCE = 1_500_000
_LONGEST_WAIT_SECONDS = 60


@dataclass(frozen=True)
class DeviceCode:
    units: Sequence[str]
    """The PTX of each source file, in the order in which their objects are linked."""
    own_files: Sequence[str]
    registers: Mapping[str, int]
    """Each kernel's count, from ptxas."""
    imported_calls: Sequence[str]
    """CUDA's functions that the host code calls."""
    shares_names: bool = False
    checks: bool = False


def build_emulator(
    code: DeviceCode, cache: CompileCache, extras: Sequence[Path] = (), linking: Sequence[str] = ()
) -> Path:
    """`extras` are C++ sources to link in. Raises `UnsupportedError`."""
    objects = {f"{n}.o": path.read_bytes() for n, path in enumerate(build_runtime(cache, extras))}
    source = _translated(code, cache)
    level = ["-O0"] * (code.checks and len(source) > _LARGEST_OPTIMIZED_SOURCE)
    flags = [*_FLAGS, *level, *_processor_flags(), "-x", "c", "kernels.c", "-x", "none", *objects]
    flags += linking
    files = {"kernels.c": source, **objects}
    return run_gxx(cache, flags, files, "the emulator cannot compile the kernels")


def build_runtime(cache: CompileCache, extras: Sequence[Path] = ()) -> list[Path]:
    """Its objects, the optimized one first."""
    seldom = [path for pattern in _SELDOM_RUN for path in sorted(_HERE.glob(f"runtime/{pattern}"))]
    often = sorted({*_HERE.glob("runtime/*.cpp")} - {*seldom})
    units = [(often, ["-c"]), (seldom, ["-c", "-O0"]), *[(extras, ["-c", "-O1"])] * bool(extras)]
    with ExitStack() as turn, ThreadPoolExecutor() as threads:
        with suppress(OSError):  # Waiting for another's build is quicker than doing it beside them.
            turn.enter_context(FileLock(cache.folder.with_suffix(".lock"), _LONGEST_WAIT_SECONDS))
        return list(threads.map(lambda unit: build_native(cache, *unit), units))


@functools.cache
def _processor_flags() -> list[str]:
    """Without this on x86, each fused multiply-add is a call. The results are the same."""
    return ["-mfma"] * ("fma" in Path("/proc/cpuinfo").read_text().split())


def _translated(code: DeviceCode, cache: CompileCache) -> bytes:
    def make() -> dict[str, bytes]:
        from verification.cuda.ptx.linking import link_ptx
        from verification.emulator.translate import translate

        try:
            module = link_ptx(code.units, code.own_files, shares_names=code.shares_names)
            source = translate(module, code.registers, code.imported_calls, checks=code.checks)
        except UnsupportedError as error:
            raise UnsupportedError(f"the emulator does not support {error}") from None
        return {"kernels.c": source.encode()}

    return (cache.entry([asdict(code), _translator_source()], make) / "kernels.c").read_bytes()


@functools.cache
def _translator_source() -> list[str]:
    files = [*_HERE.glob("*.py"), *(_HERE.parent / "cuda" / "ptx").glob("*.py")]
    return [file.read_text("utf-8") for file in sorted(files)]
