"""Measures a sandboxed process tree from outside. Unlike rlimits, this works for root and macOS."""

import os
from contextlib import suppress
from pathlib import Path

import psutil

from verification.sandbox.clock import ChargedClock
from verification.sandbox.limits import Breach, Limits
from verification.sandbox.scratch import is_overfull


class Watchdog:
    def __init__(self, launcher: int, scratch: Path, limits: Limits, *, confined: bool) -> None:
        self._launcher = psutil.Process(launcher)
        self._scratch = scratch
        self._limits = limits
        self._confined = confined
        self._seen: set[psutil.Process] = set()
        self.clock = ChargedClock()

    def check(self) -> Breach | None:
        members = self._members()
        self.clock.tick([self._launcher, *members])
        if len(members) > self._limits.processes:
            return Breach.PROCESSES
        memory = threads = 0
        for process in members:
            with suppress(psutil.Error):
                memory += process.memory_info().rss
                threads += process.num_threads()
        if threads > self._limits.threads:
            return Breach.PROCESSES
        if memory > self._limits.memory_bytes:
            return Breach.MEMORY
        return Breach.DISK if is_overfull(self._scratch, self._limits) else None

    def kill_stragglers(self) -> None:
        """End what left the command's process group, which only unconfined code can do."""
        for process in self._members():
            with suppress(psutil.Error):
                process.kill()

    def _members(self) -> set[psutil.Process]:
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if pid != self._launcher.pid and os.getsid(pid) == self._launcher.pid:
                    self._seen.add(psutil.Process(pid))
        if not self._confined:
            with suppress(psutil.Error):
                self._seen.update(self._launcher.children(recursive=True))
        self._seen = {process for process in self._seen if process.is_running()}
        return self._seen
