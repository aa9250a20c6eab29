"""The time that sandboxed code is charged for: while it runs, or is blocked of its own accord.

While it waits for a processor or for the disk, or is stopped, the time is the machine's.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_LONGEST_TICK = 1.0  # After a longer gap between two looks, we were held up ourselves.
_MOST_CARRIED = 0.05  # CPU time is counted in steps of 10 ms.
_HELD_UP = {"R", "D", "T", "t", psutil.STATUS_RUNNING, psutil.STATUS_STOPPED}


class ChargedClock:
    def __init__(self) -> None:
        self.seconds = self.watched_seconds = self._cpu_seconds = self._carried = 0.0
        self.resume()

    def resume(self) -> None:
        """Nothing is charged for the time since the last tick."""
        self._last = time.monotonic()

    def tick(self, processes: Collection[psutil.Process]) -> None:
        passed = min(time.monotonic() - self._last, _LONGEST_TICK)
        self.resume()
        used = sum(_cpu_seconds_of(processes))
        available, self._cpu_seconds = self._carried + max(0, used - self._cpu_seconds), used
        is_blocked = available < passed and _HELD_UP.isdisjoint(_states_of(processes))
        charged = passed if is_blocked else min(passed, available)
        self._carried = min(max(0, available - charged), _MOST_CARRIED)
        self.seconds += charged
        self.watched_seconds += passed


def _cpu_seconds_of(processes: Collection[psutil.Process]) -> Iterator[float]:
    """With that of their children that have ended."""
    for each in processes:
        with suppress(psutil.Error):
            yield sum(each.cpu_times()[:4])


def _states_of(processes: Collection[psutil.Process]) -> Iterator[str]:
    """On Linux, of every thread: one may sleep while it waits for another that is held up."""
    for each in processes:
        with suppress(psutil.Error, OSError):
            yield each.status()
            for thread in Path(f"/proc/{each.pid}/task").iterdir():
                yield (thread / "stat").read_text("latin-1").rpartition(") ")[2][:1]
