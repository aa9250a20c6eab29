"""Connections and transactions."""

import logging
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, Engine, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError
from tenacity import (
    Retrying,
    retry_if_exception_type,
    stop_after_delay,
    stop_when_event_set,
    wait_fixed,
)

from storage.clock import Waits
from storage.engines import engine_for
from storage.errors import ConnectionLostError, StoreError

R = TypeVar("R")

_RETRY_SECONDS = 0.25
_FULL_BYTES = 2**17
_OWN_TRANSACTION = text("SELECT CAST(pg_current_xact_id_if_assigned() AS text)")
_FATE = text("SELECT pg_xact_status(CAST(:number AS xid8))")

_log = logging.getLogger(__name__)


class Database:
    def __init__(self, url: URL | str) -> None:
        self.waits, self._outer = Waits(), threading.local()
        try:
            self.url = make_url(url)
            if self.url.drivername == "postgres":  # As hosting services write it.
                self.url = self.url.set(drivername="postgresql")
            self._writer = engine_for(self.url, writing=True)
            self._reader = engine_for(self.url, writing=False)
        except (ArgumentError, ValueError):
            message = "KERNELFORGE_DB must be an SQLAlchemy URL, such as sqlite:////data/forge.db"
            raise StoreError(message) from None
        except ImportError as error:
            raise StoreError(
                f"KERNELFORGE_DB needs a driver that is missing: {error}. "
                'In the checkout: pip install ".[postgres]"'
            ) from None
        self.read_only_file: Path | None = None
        """The file that cannot be written, of which this may be a copy."""
        self.patience_seconds = 0.0
        """How long `ride_out` waits for a server that has gone away."""
        self._giving_up = threading.Event()

    @classmethod
    def in_file(cls, path: Path) -> "Database":
        return cls(URL.create("sqlite", database=str(path)))

    @property
    def file(self) -> Path | None:
        """None for a server."""
        return Path(str(self.url.database)) if self.url.get_backend_name() == "sqlite" else None

    def __str__(self) -> str:
        """Where it is, without any password."""
        return str(
            self.read_only_file
            or self.file
            or self.url.set(query={}).render_as_string(hide_password=True)
        )

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._reader)

    def write(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._writer)

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """All that this thread reads and writes meanwhile is one transaction."""
        with self.write() as self._outer.connection:
            try:
                yield
            finally:
                del self._outer.connection

    def ride_out(self, work: Callable[[], R]) -> R:
        """Do `work` again for as long as it loses its connection, or cannot get the lock."""
        try:
            return work()
        except ConnectionLostError as error:
            if not self.patience_seconds or hasattr(self._outer, "connection"):
                raise
            _log.warning("%s. Waiting for it.", error)
        retrying = Retrying(
            retry=retry_if_exception_type(ConnectionLostError),
            stop=stop_after_delay(self.patience_seconds) | stop_when_event_set(self._giving_up),
            wait=wait_fixed(_RETRY_SECONDS),
            reraise=True,
        )
        with self.waits.waiting():
            return retrying(work)

    def stop_waiting(self) -> None:
        """From any thread, so that a server that is down does not hold up a shutdown."""
        self._giving_up.set()

    def faults(self) -> list[str]:
        """What SQLite's own checks find. A server looks after itself."""
        with self.read() as connection:
            checks = ("integrity_check(5)", "foreign_key_check") if self.file else ()
            rows = (row for each in checks for row in connection.exec_driver_sql(f"PRAGMA {each}"))
            return [" ".join(map(str, row)) for row in rows if row[0] != "ok"]

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Connection]:
        if outer := getattr(self._outer, "connection", None):
            yield outer
            return
        if engine is self._writer and self.read_only_file:
            raise StoreError(f"the store at {self} is read-only")
        connection = committing = None
        try:
            with ExitStack() as transaction:
                with self.waits.waiting():
                    connection = transaction.enter_context(engine.begin())
                yield connection
                if engine is self._writer and not self.file:
                    committing = connection.scalar(_OWN_TRANSACTION)
        except DBAPIError as error:
            message = f"cannot use the store at {self}: {_cause_of(error)}"
            if self.file and _is_on_full_disk(self.file):
                message = f"the disk of {self} is full; free some space, and resume the job"
            elif self.file and connection is None and "is locked" in message:
                raise ConnectionLostError(message) from error
            if self.file or not (connection is None or error.connection_invalidated):
                raise StoreError(message) from error
            if not (committing and self._was_committed(committing, message)):
                raise ConnectionLostError(message) from error

    def _was_committed(self, number: str, message: str) -> bool:
        """A commit may succeed though its answer is lost. Doing it again would record it twice."""

        def ask() -> bool:
            with self.read() as connection:
                fate: str | None = connection.scalar(_FATE, {"number": number})
            if fate == "in progress":
                raise ConnectionLostError(message)
            return fate == "committed"

        try:
            return self.ride_out(ask)
        except ConnectionLostError:
            raise StoreError(message) from None
        except StoreError:  # A server that crashed has never heard of it.
            return False


def _cause_of(error: DBAPIError) -> str:
    return str(error.orig).partition("\n")[0]


def _is_on_full_disk(file: Path) -> bool:
    """SQLite often calls that an I/O error."""
    return file.parent.is_dir() and shutil.disk_usage(file.parent).free < _FULL_BYTES
