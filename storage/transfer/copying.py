"""Copies a whole store into an empty one, keeping every number."""

from collections.abc import Callable

from sqlalchemy import Connection, Table, func, insert, select, text

from storage import schema
from storage.errors import StoreError
from storage.files.blob_store import FolderBlobStore
from storage.queries.artifacts import key_of
from storage.store import Store

_ROWS_AT_ONCE = 2_000
# Who is alive is no record.
_TABLES = [each for each in schema.metadata.sorted_tables if each is not schema.workers]


def copy_store(source: Store, target: Store, tell: Callable[[str], None]) -> dict[str, int]:
    """All rows arrive or none, and the source stays as it is. Returns the rows of each table."""
    if source.workers.live() or any(each.runner for each in source.jobs.newest(999, active=True)):
        raise StoreError(f"{source.database} is in use; end its workers and jobs first")
    with source.database.read() as reading, target.database.write() as writing:
        if not target.database.file:
            writing.execute(text(f"LOCK TABLE {', '.join(each.name for each in _TABLES)}"))
        if used := [each.name for each in _TABLES if _count(writing, each)]:
            raise StoreError(
                f"{target.database} already has {used[0]}; copy into a database that no worker "
                "has used"
            )
        _copy_files(reading, source, target, tell)
        counts = {}
        for table in _TABLES:
            counts[table.name] = _copy_rows(reading, writing, table)
            tell(f"{table.name}: {counts[table.name]:,} rows")
    return counts


def _copy_files(
    reading: Connection, source: Store, target: Store, tell: Callable[[str], None]
) -> None:
    if not target.shared:
        return
    own = FolderBlobStore(source.home)
    keys = [key_of(each) for each in reading.scalars(select(schema.artifacts.c.sha256).distinct())]
    for folder in own.names_in("inputs"):
        keys += (f"inputs/{folder}/{name}" for name in own.names_in(f"inputs/{folder}"))
    for key in keys:
        if target.shared.has(key):
            continue
        if own.has(key):
            target.shared.put(key, own.get(key))
        else:
            tell(f"{key} is already missing from {own}")
    tell(f"files: {len(keys):,}")


def _copy_rows(reading: Connection, writing: Connection, table: Table) -> int:
    # In order, as a candidate's parent must be there before it.
    rows = reading.execute(select(table).order_by(*table.primary_key))
    for batch in rows.mappings().partitions(_ROWS_AT_ONCE):
        writing.execute(insert(table), [dict(each) for each in batch])
    if table.autoincrement_column is not None and writing.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, "id")
        deleted = reading.scalar(select(schema.last_numbers.c.number).filter_by(name=table.name))
        writing.execute(select(func.setval(sequence, func.greatest(func.max(table.c.id), deleted))))
    if (count := _count(writing, table)) != _count(reading, table):
        raise StoreError(f"only {count:,} rows of {table.name} arrived, so nothing was kept")
    return count


def _count(connection: Connection, table: Table) -> int:
    return connection.execute(select(func.count()).select_from(table)).scalar_one()
