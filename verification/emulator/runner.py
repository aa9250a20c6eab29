"""The emulator's entry point for a library: `Emulator(compiled, cache).run(calls)`."""

from collections.abc import Sequence
from pathlib import Path

from verification.cuda.cache import CompileCache
from verification.cuda.compile import MAIN_FILE, Compiled
from verification.cuda.runner import Runner, build_harness
from verification.emulator.build import DeviceCode, build_emulator


class Emulator(Runner):
    """It stands in for CUDA's runtime, with the library's kernels translated to C.

    `observers` are C++ sources, for those that it lacks. Raises `UnsupportedError` for a module
    that cannot be translated at all.
    """

    def __init__(
        self, compiled: Compiled, cache: CompileCache, observers: Sequence[Path] = ()
    ) -> None:
        registers = {each.symbol: each.registers for each in compiled.resources}
        files = [MAIN_FILE, *compiled.candidate.files]
        code = DeviceCode([compiled.ptx], files, registers, compiled.cuda_calls)
        runtime = build_emulator(code, cache, observers)
        super().__init__("emulator", compiled, build_harness(cache), [runtime])
