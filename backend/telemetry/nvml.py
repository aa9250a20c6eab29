"""NVIDIA GPUs, through NVML. Every figure may be missing alone, and nothing here raises."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import psutil
import pynvml

T = TypeVar("T")

_ARCHITECTURES = {5: "Volta", 6: "Turing", 7: "Ampere", 8: "Ada", 9: "Hopper", 10: "Blackwell"}
# NVML counts cores and not multiprocessors. By compute capability, as in sm_90.
_CORES_PER_SM = dict.fromkeys((70, 72, 75, 80), 64) | dict.fromkeys(
    (86, 87, 89, 90, 100, 103, 120, 121), 128
)
_KILOBYTE, _MOST_PROCESSES = 1024, 16


def ask(query: Callable[..., T], *arguments: object) -> T | None:
    try:
        return query(*arguments)
    except pynvml.NVMLError:
        return None


@dataclass(frozen=True)
class NvidiaGpu:
    key: str
    index: int
    handle: Any

    def card(self) -> dict[str, Any]:
        handle = self.handle
        capability = ask(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
        target = capability and 10 * capability[0] + capability[1]
        cores, per_sm = ask(pynvml.nvmlDeviceGetNumGpuCores, handle), _CORES_PER_SM.get(target or 0)
        megahertz = ask(pynvml.nvmlDeviceGetMaxClockInfo, handle, pynvml.NVML_CLOCK_MEM)
        bits, memory = ask(pynvml.nvmlDeviceGetMemoryBusWidth, handle), self._memory()
        return {
            "index": self.index,
            "name": ask(pynvml.nvmlDeviceGetName, handle),
            "architecture": _ARCHITECTURES.get(ask(pynvml.nvmlDeviceGetArchitecture, handle) or 0),
            "sm": target,
            "multiprocessors": cores // per_sm if cores and per_sm else None,
            "memory_bytes": memory and memory.total,
            "bytes_per_second": 2e6 * megahertz * bits / 8 if megahertz and bits else None,
            "driver": ask(pynvml.nvmlSystemGetDriverVersion),
            "mig": bool((ask(pynvml.nvmlDeviceGetMigMode, handle) or [0])[0]),
        }

    def read(self) -> dict[str, float]:
        """Empty for a GPU that is lost."""
        handle, busy, memory = (
            self.handle,
            ask(pynvml.nvmlDeviceGetUtilizationRates, self.handle),
            self._memory(),
        )
        milliwatts = ask(pynvml.nvmlDeviceGetPowerUsage, handle)
        sent, received = (
            ask(pynvml.nvmlDeviceGetPcieThroughput, handle, way)
            for way in (pynvml.NVML_PCIE_UTIL_TX_BYTES, pynvml.NVML_PCIE_UTIL_RX_BYTES)
        )
        throttle = ask(pynvml.nvmlDeviceGetCurrentClocksEventReasons, handle)
        if throttle is None:  # Its name before driver 535.
            throttle = ask(pynvml.nvmlDeviceGetCurrentClocksThrottleReasons, handle)
        found = {
            "utilization": busy and busy.gpu,
            "memory_activity": busy and busy.memory,
            "memory_bytes": memory and memory.used,
            "watts": milliwatts and milliwatts / 1000,
            "celsius": ask(pynvml.nvmlDeviceGetTemperature, handle, pynvml.NVML_TEMPERATURE_GPU),
            "sm_megahertz": ask(pynvml.nvmlDeviceGetClockInfo, handle, pynvml.NVML_CLOCK_SM),
            "memory_megahertz": ask(pynvml.nvmlDeviceGetClockInfo, handle, pynvml.NVML_CLOCK_MEM),
            "sent_bytes_per_second": sent and sent * _KILOBYTE,
            "received_bytes_per_second": received and received * _KILOBYTE,
            "throttle": throttle,
        }
        return {name: value for name, value in found.items() if value is not None}

    def processes(self) -> list[dict[str, Any]]:
        """With each one's ancestors, among which a job's runner may be."""
        running = ask(pynvml.nvmlDeviceGetComputeRunningProcesses, self.handle) or []
        return [_described(each.pid) for each in running[:_MOST_PROCESSES]]

    def _memory(self) -> Any:
        """A GPU that shares the host's memory may report a total of zero, rather than an error."""
        memory = ask(pynvml.nvmlDeviceGetMemoryInfo, self.handle)
        return memory if memory and memory.total else None


def _described(pid: int) -> dict[str, Any]:
    try:
        process = psutil.Process(pid)
        return {"pid": pid, "name": process.name(), "ancestors": [x.pid for x in process.parents()]}
    except psutil.Error:  # It has ended, or is outside this container.
        return {"pid": pid, "name": "process", "ancestors": []}


class Nvml:
    def __init__(self) -> None:
        self._is_open = False
        # The calls that it would have us use instead are missing from older drivers.
        warnings.filterwarnings("ignore", message=".*nvmlDevice", category=DeprecationWarning)

    def find_gpus(self) -> list[NvidiaGpu]:
        """It starts NVML anew, as handles do not outlive a driver's reload."""
        self.close()
        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            self._is_open = True
        gpus = []
        for index in range((self._is_open and ask(pynvml.nvmlDeviceGetCount)) or 0):
            if (handle := ask(pynvml.nvmlDeviceGetHandleByIndex, index)) is not None:
                key = ask(pynvml.nvmlDeviceGetUUID, handle)
                gpus += [NvidiaGpu(key, index, handle)] if key else []
        return gpus

    def close(self) -> None:
        if self._is_open:
            ask(pynvml.nvmlShutdown)
        self._is_open = False
