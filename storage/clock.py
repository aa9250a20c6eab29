"""The database's clock, which heartbeats use so that hosts need not agree, and time lost to it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import Double
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

SILENT_SECONDS = 15
"""A worker or job that has sent no heartbeat for this long counts as dead."""


class Waits:
    """How long each thread has waited for the database."""

    def __init__(self) -> None:
        self._by_thread = WeakKeyDictionary[threading.Thread, tuple[float, float | None]]()

    def seconds_of(self, thread: threading.Thread) -> float:
        ended, since = self._by_thread.get(thread, (0, None))
        return ended + (0 if since is None else time.monotonic() - since)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        thread = threading.current_thread()
        ended, outer = self._by_thread.get(thread, (0, None))
        self._by_thread[thread] = ended, outer or time.monotonic()
        try:
            yield
        finally:
            if outer is None:
                self._by_thread[thread] = self.seconds_of(thread), None


class Now(FunctionElement[float]):
    """In Unix seconds."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS DOUBLE PRECISION)"
