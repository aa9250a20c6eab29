"""The one sampler of a host. Every worker there runs one, and the first to get the lock samples."""

import fcntl
import hashlib
import logging
import os
import platform
import socket
import tempfile
import threading
import time
from pathlib import Path

import psutil

from backend.telemetry.nvml import NvidiaGpu, Nvml
from storage.records import HOST
from storage.store import Store

_LOOK_AGAIN_SECONDS, _THIN_SECONDS, _LOCK_SECONDS = 60, 1800, 2
# After a longer pause, such as a suspend, what was drawn meanwhile is not known.
_LONGEST_TICK_SECONDS = 5

_log = logging.getLogger(__name__)


class Sampler:
    def __init__(self, store: Store) -> None:
        self._store, self._host, self._nvml = store, socket.gethostname(), Nvml()
        self._gpus: dict[int, NvidiaGpu] = {}
        self._host_id: int | None = None
        self._clock_offset = 0.0
        self._looked_at = self._thinned_at = self._last_at = 0.0
        self._unthinned: list[int] = []
        self._needs_a_look = True
        self._most_gpus = 0

    def run(self, ending: threading.Event) -> None:
        store = hashlib.sha256(str(self._store.database).encode()).hexdigest()[:16]
        with Path(tempfile.gettempdir(), f"kernelforge-{os.getuid()}-{store}.sampler").open(
            "a"
        ) as lock:
            while not _takes(lock.fileno()):
                if ending.wait(_LOCK_SECONDS):
                    return
            psutil.cpu_percent()  # It gives the use since the call before.
            complaint = ""
            while not ending.wait(1.1 - (time.time() + self._clock_offset) % 1):
                try:
                    self.sample(time.time())
                except Exception as error:  # Neither a store that is down nor a driver ends it.
                    if complaint != (complaint := str(error)):
                        _log.warning("A reading was lost: %s", error)
            self._nvml.close()

    def sample(self, local_time: float) -> None:
        """Readings go by the database's clock, as jobs do."""
        if self._host_id is None or (
            self._needs_a_look and local_time - self._looked_at >= _LOOK_AGAIN_SECONDS
        ):
            self._look_around(local_time)
        now = local_time + self._clock_offset
        if int(now) <= int(self._last_at):
            return
        elapsed, self._last_at = now - self._last_at, now
        found = {number: gpu.read() for number, gpu in self._gpus.items()}
        answering = sum(map(bool, found.values()))
        self._most_gpus = max(self._most_gpus, answering)
        self._needs_a_look = not answering or answering < max(self._most_gpus, len(found))
        for reading in found.values():
            if "watts" in reading:
                reading["joules"] = reading["watts"] * (
                    elapsed if elapsed <= _LONGEST_TICK_SECONDS else 1
                )
        found[self._host_id or 0] = self._read_host()
        self._store.telemetry.add(
            int(now), {number: each for number, each in found.items() if each}
        )
        self._thin(now)

    def _look_around(self, local_time: float) -> None:
        telemetry, self._looked_at = self._store.telemetry, local_time
        self._clock_offset = telemetry.now() - time.time()
        self._gpus = {}
        for gpu in self._nvml.find_gpus():
            self._gpus[telemetry.register(self._host, gpu.key, gpu.card())] = gpu
        card = {
            "name": f"{platform.system()} on {platform.machine()}",
            "cores": psutil.cpu_count(),
            "memory_bytes": psutil.virtual_memory().total,
        }
        self._host_id = telemetry.register(self._host, HOST, card)

    def _read_host(self) -> dict[str, float]:
        memory = psutil.virtual_memory()
        return {
            "utilization": psutil.cpu_percent(),
            "memory_bytes": memory.total - memory.available,
            "workers": sum(each.host == self._host for each in self._store.workers.live()),
        }

    def _thin(self, now: float) -> None:
        """One piece a second, so that a backlog never delays a reading."""
        telemetry = self._store.telemetry
        if not self._unthinned and now - self._thinned_at >= _THIN_SECONDS:
            self._unthinned = [each.id for each in telemetry.devices() if each.host == self._host]
            self._thinned_at = now
        if self._unthinned and not telemetry.thin(self._unthinned[-1], self._thinned_at):
            self._unthinned.pop()


def _takes(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
