"""How pages read: the store, and the reads that all visitors share."""

import functools
import os
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from storage import location
from storage.store import Store

_PLACES = ("KERNELFORGE_HOME", "KERNELFORGE_DB", "KERNELFORGE_ARTIFACTS")
P = ParamSpec("P")
R = TypeVar("R")

_KEPT = 12
_RECENT_SECONDS = 0.4


def open_store() -> Store:
    return _store_at(*map(os.environ.get, _PLACES))


@functools.lru_cache(maxsize=1)
def _store_at(*places: str | None) -> Store:
    """They are only the cache's key. Streamlit's caches take longer to ask than a query does."""
    return Store(location.home(), location.database_url(), location.artifacts_url())


def shared(function: Callable[P, R]) -> Callable[P, R]:
    """Worked out once for equal arguments, of which one must change whenever the answer would.

    Unlike Streamlit's caches it hashes and copies nothing, so nobody may change what it returns.
    """
    lock = threading.RLock()
    cached = functools.lru_cache(_KEPT)(lambda _, *args, **kwargs: function(*args, **kwargs))

    @functools.wraps(function)
    def answer(*args: Any, **kwargs: Any) -> Any:
        with lock:
            return cached(open_store(), *args, **kwargs)

    return answer


class Recent(Generic[R]):
    """A read that is made a few times a second, however many ask."""

    def __init__(self, read: Callable[[], R]) -> None:
        self._read, self._lock = read, threading.Lock()
        self._last: tuple[object, float, R] | None = None

    def __call__(self, *, fresh: bool = False) -> R:
        with self._lock:
            store, last = open_store(), self._last
            if fresh or not last or last[0] is not store or time.monotonic() > last[1]:
                self._last = last = store, time.monotonic() + _RECENT_SECONDS, self._read()
            return last[2]


revision = Recent(lambda: open_store().results.revision())
"""Changes with each verdict."""
