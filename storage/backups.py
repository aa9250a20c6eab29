"""The copy that is made before a store is migrated."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from storage.database import Database
from storage.errors import StoreError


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
