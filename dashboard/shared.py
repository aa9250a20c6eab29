"""What all visitors share: reads, and what is drawn from them."""

import functools
import threading
import time
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

from dashboard.session import open_store

P = ParamSpec("P")
R = TypeVar("R")

_KEPT = 12
_RECENT_SECONDS = 0.4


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
