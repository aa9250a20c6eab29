"""Finds the GPU that candidates run on, and lends it to one process at a time."""

import functools
import itertools
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

_VISIBLE = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Gpu:
    name: str
    uuid: str
    architecture: int
    """Its compute capability, where 90 is sm_90."""
    bytes_per_second: float | None
    """Its memory's peak, if the driver tells."""
    driver: str
    amd_target: str = ""
    """AMD's name for its architecture, such as gfx942. Only operators run on such a GPU."""

    @property
    def target(self) -> str:
        return self.amd_target or f"sm_{self.architecture}"

    def alone(self) -> FileLock:
        """Another evaluation's kernels would be counted in this one's times."""
        return FileLock(Path(tempfile.gettempdir(), f"kernelforge-{os.getuid()}-{self.uuid}.lock"))


def find_gpu() -> Gpu | None:
    """The first that `CUDA_VISIBLE_DEVICES` leaves visible."""
    return gpu_called(first_visible())


def visible_gpus() -> list[Gpu]:
    named = os.environ.get(_VISIBLE)
    each = map(str, itertools.count()) if named is None else map(str.strip, named.split(","))
    return [*filter(None, itertools.takewhile(bool, map(gpu_called, each)))]


def driver_environment(gpu: Gpu) -> dict[str, str]:
    """Makes CUDA pick this GPU, and find its driver where a container has put it."""
    return {_VISIBLE: gpu.uuid, "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}


def first_visible() -> str:
    return os.environ.get(_VISIBLE, "0").split(",")[0].strip()


@functools.cache
def gpu_called(visible: str) -> Gpu | None:
    """The GPU with this index or UUID."""
    if not visible or visible.startswith("-"):
        return None
    try:
        import pynvml
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
        try:
            return _describe(pynvml, visible)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return None


def _describe(nvml: Any, visible: str) -> Gpu:
    if visible.isdecimal():
        handle = nvml.nvmlDeviceGetHandleByIndex(int(visible))
    else:
        handle = nvml.nvmlDeviceGetHandleByUUID(visible)
    name, uuid = nvml.nvmlDeviceGetName(handle), nvml.nvmlDeviceGetUUID(handle)
    with suppress(nvml.NVMLError):  # A MIG slice answers little itself.
        handle = nvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle)
    major, minor = nvml.nvmlDeviceGetCudaComputeCapability(handle)
    bandwidth = None
    with suppress(nvml.NVMLError):
        megahertz = nvml.nvmlDeviceGetMaxClockInfo(handle, nvml.NVML_CLOCK_MEM)
        bandwidth = 2 * megahertz * 1e6 * nvml.nvmlDeviceGetMemoryBusWidth(handle) / 8 or None
    return Gpu(name, uuid, 10 * major + minor, bandwidth, nvml.nvmlSystemGetDriverVersion())
