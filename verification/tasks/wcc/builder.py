"""Builds a candidate, and all that it needs to run on the emulator and on a GPU."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from verification.core.candidate import Candidate
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.cuda import native
from verification.cuda.cache import CompileCache
from verification.cuda.compile import DEFAULT_ARCHITECTURE, Compiled, compile_cuda
from verification.cuda.gpu import Gpu
from verification.cuda.toolchain import find_toolchain
from verification.emulator.build import build_emulated, build_runtime
from verification.tasks.wcc.device import Device
from verification.tasks.wcc.options import EMULATOR

_HARNESS = Path(__file__).with_name("harness")
_SIGNATURE = (
    'extern "C" void wcc_kernel(const int* row_ptr, const int* col_idx, int num_vertices, '
    "int* labels)"
)


class CudaBuilder:
    """Raises `ToolchainError` for what is missing on this machine."""

    def __init__(self, cache_folder: Path, compile_seconds: float) -> None:
        self.toolchain = find_toolchain()
        self._cache = CompileCache(cache_folder)
        self._compile_seconds = compile_seconds
        self._native = partial(native.build_native, self.toolchain, self._cache)

    def compile(self, candidate: Candidate, gpu: Gpu | None) -> Compiled:
        architecture = gpu.architecture if gpu else DEFAULT_ARCHITECTURE
        with ThreadPoolExecutor() as threads:
            # The first time, our own parts take longer than nvcc. Their errors come again later.
            threads.submit(build_runtime, self.toolchain, self._cache)
            threads.submit(self._harness)
            compiled = compile_cuda(
                candidate, architecture, self._compile_seconds, self.toolchain, self._cache
            )
        if "wcc_kernel" not in compiled.exports:
            message = f"{candidate.entry} must define {_SIGNATURE}"
            raise RejectedError(Status.BUILD_ERROR, message)
        return compiled

    def on_emulator(self, compiled: Compiled) -> Device:
        runtime = [build_emulated(compiled, self.toolchain, self._cache)]
        return Device(EMULATOR, self.toolchain, self._harness(), compiled, runtime)

    def on_gpu(self, compiled: Compiled, gpu: Gpu) -> Device:
        watcher = self._native([native.HEADERS / "watcher.cpp"], ["-shared", "-ldl"])
        runtime = [watcher, self.toolchain.cudart]
        return Device(gpu.name, self.toolchain, self._harness(), compiled, runtime)

    def _harness(self) -> Path:
        return self._native(sorted(_HARNESS.glob("*.cpp")), ["-O1", "-rdynamic", "-ldl"])
