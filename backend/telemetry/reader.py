"""Reads the machine that it runs on, and that machine's GPUs."""

import platform
import socket
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import psutil

from backend.telemetry.nvml import NvidiaGpu, Nvml
from storage.records import HOST, PROCESSES

_LOOK_AGAIN_SECONDS = 60


@dataclass(frozen=True)
class Snapshot:
    host: str
    cards: Mapping[str, Mapping[str, Any]]
    """Each device's description, by the device's key."""
    readings: Mapping[str, Mapping[str, float]]
    workers: int | None = None
    """A cluster's. None stands for those of the store."""


class HostReader:
    def __init__(self) -> None:
        self._nvml, self._lock = Nvml(), threading.Lock()
        self._gpus: list[NvidiaGpu] = []
        self._cards: dict[str, Mapping[str, Any]] = {}
        self._looked_at, self._needs_a_look, self._most_gpus = 0.0, True, 0
        self._cpu_times = psutil.cpu_times()

    def read(self, local_time: float) -> Snapshot:
        with self._lock:
            is_due = self._needs_a_look and local_time - self._looked_at >= _LOOK_AGAIN_SECONDS
            if is_due or not self._cards:
                self._look_around(local_time)
            found = {gpu.key: reading for gpu in self._gpus if (reading := gpu.read())}
            self._most_gpus = max(self._most_gpus, len(found))
            self._needs_a_look = not found or len(found) < max(self._most_gpus, len(self._gpus))
            used = {x.key: {**self._cards[x.key], PROCESSES: x.processes()} for x in self._gpus}
            cards = self._cards | used
            return Snapshot(socket.gethostname(), cards, found | {HOST: self._read_host()})

    def close(self) -> None:
        self._nvml.close()

    def _look_around(self, local_time: float) -> None:
        self._looked_at, self._gpus = local_time, self._nvml.find_gpus()
        host = {
            "name": f"{platform.system()} on {platform.machine()}",
            "cores": psutil.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
        }
        self._cards = {**{gpu.key: gpu.card() for gpu in self._gpus}, HOST: host}

    def _read_host(self) -> dict[str, float]:
        """`psutil.cpu_percent` measures since the same thread's last call, and ours change."""
        memory, before, self._cpu_times = (
            psutil.virtual_memory(),
            self._cpu_times,
            psutil.cpu_times(),
        )
        spent = {x: getattr(self._cpu_times, x) - getattr(before, x) for x in before._fields}
        total = sum(seconds for name, seconds in spent.items() if not name.startswith("guest"))
        idle = spent["idle"] + spent.get("iowait", 0)
        busy = {"utilization": min(max(100 * (1 - idle / total), 0), 100)} if total > 0 else {}
        return {"memory_bytes": memory.total - memory.available, **busy}
