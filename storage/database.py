"""Connections and transactions."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from storage.errors import StoreError

_BUSY_SECONDS = 30


class Database:
    def __init__(self, url: URL | str) -> None:
        try:
            self.url = make_url(url)
            self._writer = _engine(self.url, writing=True)
            self._reader = _engine(self.url, writing=False)
        except (ArgumentError, ValueError):
            message = "KERNELFORGE_DB must be an SQLAlchemy URL, such as sqlite:////data/forge.db"
            raise StoreError(message) from None
        except ImportError as error:
            raise StoreError(f"KERNELFORGE_DB needs a driver that is missing: {error}") from None

    @classmethod
    def in_file(cls, path: Path) -> "Database":
        return cls(URL.create("sqlite", database=str(path)))

    def __str__(self) -> str:
        """Where it is, without any password."""
        if self.url.get_backend_name() == "sqlite":
            return str(self.url.database)
        return self.url.set(query={}).render_as_string(hide_password=True)

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._reader)

    def write(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._writer)

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    @contextmanager
    def _transaction(self, engine: Engine) -> Iterator[Connection]:
        try:
            with engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(f"cannot use the store at {self}: {cause}") from error


def _engine(url: URL, *, writing: bool) -> Engine:
    if url.get_backend_name() == "postgresql":
        return create_engine(url, pool_pre_ping=True)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise StoreError("KERNELFORGE_DB must name an SQLite file or a PostgreSQL database")
    engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS}, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # We begin transactions ourselves, DDL included.
        if writing:
            _enable_wal(connection)
            connection.execute("PRAGMA foreign_keys = ON")
            connection.execute("PRAGMA synchronous = NORMAL")
        else:
            connection.execute("PRAGMA query_only = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A transaction that reads first and writes later fails at once if another wrote in between,
        # whatever the timeout. Taking the lock at the start makes it wait instead.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    return engine


def _enable_wal(connection: sqlite3.Connection) -> None:
    # When several processes switch a new file at once, SQLite refuses some without waiting.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
