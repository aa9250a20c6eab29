"""Brings a database to today's schema, after making a backup of it."""

import logging
import shlex
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, column, func, inspect, select, table, text

from storage.database import Database
from storage.errors import StoreError
from storage.schema import REVISION

MIGRATIONS = Path(__file__).with_name("migrations")

_MIGRATION_LOCK = 0x4B46

_log = logging.getLogger(__name__)


def migrate(database: Database, *, backs_up: bool = True) -> None:
    with database.read() as connection:
        found = _revision(connection)
    if found == REVISION:
        return
    if found and not any(MIGRATIONS.glob(f"versions/{found}_*.py")):
        raise StoreError(f"the store at {database} is from a newer KernelForge; upgrade to open it")

    # Imported here: Alembic takes longer to load than most commands take to run.
    from alembic import command
    from alembic.config import Config

    # Processes that start together queue for the write lock, and all but the first find it done.
    with database.write() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        if backs_up and (found := _revision(connection)) and found != REVISION:
            copy = back_up(database, connection, found)
            _log.warning("Migrating the store %s. Its backup is %s.", database, copy)
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, REVISION)


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    versions = table("alembic_version", column("version_num"))
    found: str | None = connection.scalar(select(versions.c.version_num))
    return found


def back_up(database: Database, connection: Connection, revision: str) -> str:
    """`connection` holds the write lock, and has changed nothing. Returns where the copy is."""
    if database.file:
        return str(_copy_file(database.file, revision))
    schema = f"kernelforge_backup_{revision}"
    connection.execute(text(f"DROP SCHEMA IF EXISTS {schema} CASCADE"))
    connection.execute(text(f"CREATE SCHEMA {schema}"))
    for name in inspect(connection).get_table_names():
        table = connection.dialect.identifier_preparer.quote(name)
        connection.execute(text(f"CREATE TABLE {schema}.{table} AS TABLE {table}"))
    return f"the schema {schema}"


def way_back(file: Path) -> str:
    """How to go back to the newest backup of an SQLite file, if it has one."""
    if not (copies := sorted(file.parent.glob(f"{file.name}.backup-????"))):
        return ""
    made = time.strftime("%Y-%m-%d", time.localtime(copies[-1].stat().st_mtime))
    store, copy = shlex.quote(str(file)), shlex.quote(str(copies[-1]))
    return (
        f"To go back to the backup of {made}, which lacks all later jobs, end every KernelForge "
        f"process, move {store} and its -wal and -shm files to another folder, "
        f"and run: cp {copy} {store}"
    )


def _copy_file(file: Path, revision: str) -> Path:
    copy = file.with_name(f"{file.name}.backup-{revision}")
    partial = copy.with_name(f"{copy.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(partial)) as target:
            source.backup(target)
        return partial.replace(copy)
    except (sqlite3.Error, OSError) as error:
        partial.unlink(missing_ok=True)
        raise StoreError(f"{file} was not migrated, as its backup failed: {error}") from error
