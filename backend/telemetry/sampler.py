"""Stores readings once a second. Of a host's samplers for one source, one holds the lock."""

import hashlib
import logging
import os
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from backend.telemetry.reader import HostReader, Snapshot
from backend.telemetry.throttling import TROUBLE, reasons_in
from storage.records import HOST, AlertKind
from storage.store import Store

_CLOCK_SECONDS, _THIN_SECONDS, _LOCK_SECONDS = 60, 1800, 2
# After a longer pause, such as a suspend, what was drawn meanwhile is not known.
_LONGEST_TICK_SECONDS = 5

_log = logging.getLogger(__name__)


class Hosts(Protocol):
    name: str

    def read(self, local_time: float) -> list[Snapshot]: ...

    def close(self) -> None: ...


class ThisHost:
    name = ""

    def __init__(self) -> None:
        self._reader = HostReader()

    def read(self, local_time: float) -> list[Snapshot]:
        return [self._reader.read(local_time)]

    def close(self) -> None:
        self._reader.close()


class Sampler:
    def __init__(self, store: Store, hosts: Hosts | None = None) -> None:
        self._store, self._hosts = store, hosts or ThisHost()
        self._devices: dict[tuple[str, str], tuple[int, Mapping[str, Any]]] = {}
        self._clock_offset = self._clock_read_at = self._thinned_at = self._last_at = 0.0
        self._unthinned: list[int] = []

    def start(self, ending: threading.Event) -> threading.Thread:
        """A driver can hang in a call, and must not keep the process from ending."""
        thread = threading.Thread(target=self.run, args=(ending,), daemon=True)
        thread.start()
        return thread

    def run(self, ending: threading.Event) -> None:
        source = hashlib.sha256(f"{self._store.database}{self._hosts.name}".encode()).hexdigest()
        path = Path(tempfile.gettempdir(), f"kernelforge-{os.getuid()}-{source[:16]}.sampler")
        lock = FileLock(path, poll_interval=_LOCK_SECONDS)
        with suppress(Timeout), lock.acquire(cancel_check=ending.is_set):
            complaint = ""
            while not ending.wait(1.1 - (time.time() + self._clock_offset) % 1):
                try:
                    self.sample(time.time())
                except Exception as error:  # Neither a store that is down nor a driver ends it.
                    if complaint != (complaint := str(error)):
                        _log.warning("A reading was lost: %s", error)
            self._hosts.close()

    def sample(self, local_time: float) -> None:
        """Readings go by the database's clock, as jobs do."""
        if abs(time.time() - self._clock_read_at) >= _CLOCK_SECONDS:
            self._clock_offset = self._store.telemetry.now() - time.time()
            self._clock_read_at = time.time()
        now = local_time + self._clock_offset
        if int(now) <= int(self._last_at):
            return
        elapsed, self._last_at = now - self._last_at, now
        seconds = elapsed if elapsed <= _LONGEST_TICK_SECONDS else 1
        snapshots = self._hosts.read(local_time)
        working = [each.host for each in self._store.workers.live()]
        found: dict[int, dict[str, float]] = {}
        for each in snapshots:
            if each.workers is None or each.host not in working:  # Else it reads itself.
                found |= self._readings_in(each, each.workers or working.count(each.host), seconds)
                self._note_trouble(each)
        if found:
            self._store.telemetry.add(int(now), found)
            self._thin(now)

    def _readings_in(
        self, snapshot: Snapshot, workers: int, seconds: float
    ) -> dict[int, dict[str, float]]:
        ids = {key: self._id_of(snapshot.host, key, card) for key, card in snapshot.cards.items()}
        found = {ids[key]: dict(reading) for key, reading in snapshot.readings.items()}
        found[ids[HOST]]["workers"] = workers
        for reading in found.values():
            if "watts" in reading:
                reading["joules"] = reading["watts"] * seconds
        return found

    def _note_trouble(self, snapshot: Snapshot) -> None:
        for (host, key), (_, card) in self._devices.items():
            if host != snapshot.host or key == HOST:
                continue
            name, reading = f"{host}, GPU {card['index']}", snapshot.readings.get(key)
            if reading is None:
                self._store.alerts.note(AlertKind.LOST_GPU, name, "its driver does not answer")
            elif reasons := reasons_in(int(reading.get("throttle", 0)) & TROUBLE):
                heat = f", at {reading['celsius']:.0f} °C" if "celsius" in reading else ""
                self._store.alerts.note(AlertKind.THROTTLING, name, ", ".join(reasons) + heat)

    def _id_of(self, host: str, key: str, card: Mapping[str, Any]) -> int:
        known = self._devices.get((host, key))
        if not known or known[1] != card:
            known = self._devices[host, key] = self._store.telemetry.register(host, key, card), card
        return known[0]

    def _thin(self, now: float) -> None:
        """One piece a second, so that a backlog never delays a reading."""
        telemetry = self._store.telemetry
        if not self._unthinned and now - self._thinned_at >= _THIN_SECONDS:
            hosts = {host for host, _ in self._devices}
            self._unthinned = [each.id for each in telemetry.devices() if each.host in hosts]
            self._thinned_at = now
        if self._unthinned and not telemetry.thin(self._unthinned[-1], self._thinned_at):
            self._unthinned.pop()
