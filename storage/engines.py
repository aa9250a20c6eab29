"""How each kind of database is connected to. A reader's connections cannot write."""

import sqlite3

from sqlalchemy import URL, Connection, Engine, create_engine, event
from tenacity import retry, retry_if_exception_message, stop_after_delay, wait_fixed

from storage.errors import StoreError

_BUSY_SECONDS = 30
# Without these, a server that vanishes from the network is waited for by the quarter of an hour.
_NETWORK_LIMITS = {"connect_timeout": 5, "keepalives_idle": 10, "tcp_user_timeout": 20_000}


def engine_for(url: URL, *, writing: bool) -> Engine:
    if url.get_backend_name() == "postgresql":
        return _postgresql(url, writing=writing)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise StoreError("KERNELFORGE_DB must name an SQLite file or a PostgreSQL database")
    return _sqlite(url, writing=writing)


def _postgresql(url: URL, *, writing: bool) -> Engine:
    limits = {name: value for name, value in _NETWORK_LIMITS.items() if name not in url.query}
    engine = create_engine(
        url,
        connect_args=limits,
        pool_pre_ping=True,
        pool_size=2,  # A server's connections are few, and every worker takes some.
        max_overflow=-1,
    )
    # As on SQLite, the queries of one reading see one state.
    one_view = {"postgresql_readonly": True, "isolation_level": "REPEATABLE READ"}
    engine.update_execution_options(**{} if writing else one_view)
    return engine


def _sqlite(url: URL, *, writing: bool) -> Engine:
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


# When several processes switch a new file at once, SQLite refuses some without waiting.
@retry(
    retry=retry_if_exception_message(match=".*locked"),
    stop=stop_after_delay(_BUSY_SECONDS),
    wait=wait_fixed(0.02),
    reraise=True,
)
def _enable_wal(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
