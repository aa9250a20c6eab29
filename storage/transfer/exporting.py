"""Takes what one job recorded out of a store, in pieces that another store can unpack."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Select, Table, or_, select

from storage import schema
from storage.errors import StoreError
from storage.records import PROCESSES, JobAttempt
from storage.schema import candidates, devices, readings, runs, steps
from storage.store import Store

Row = dict[str, Any]

# In an order in which each row comes after those that it names.
TABLES = {
    each.name: each
    for each in (
        *(candidates, schema.verdicts, schema.artifacts, schema.profiles, schema.samples),
        *(schema.metrics, schema.logs, runs, steps, devices, readings),
    )
}

_ROWS_AT_ONCE, _FILES_AT_ONCE = 1_000, 20
# Rows of the others never change, and are sent once.
_CHANGING = ("runs", "devices")


@dataclass(frozen=True)
class RowBatch:
    table: str
    rows: Sequence[Row]
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Artifacts, by their hashes."""


class Packer:
    def __init__(self, store: Store, job_id: int, *, with_files: bool = True) -> None:
        self._store, self._job_id, self._with_files = store, job_id, with_files
        self._packed: dict[str, int] = {}

    def pack(self, attempts: Sequence[JobAttempt]) -> Iterator[RowBatch]:
        """What is new since the last call, with the readings of those hosts and times."""
        with self._store.database.read() as connection:
            for name, table in TABLES.items():
                order = table.c.at if table is readings else table.c.id
                query = self._rows_of(table, attempts).where(order > self._packed.get(name, 0))
                rows = connection.execute(query.order_by(order)).mappings()
                for batch in rows.partitions(
                    _FILES_AT_ONCE if name == "artifacts" else _ROWS_AT_ONCE
                ):
                    wanted = batch if name == "artifacts" and self._with_files else ()
                    files = {each["sha256"]: self._content_of(each) for each in wanted}
                    yield RowBatch(name, [*map(_without_processes, batch)], files)
                    self._packed[name] = 0 if name in _CHANGING else batch[-1][order]

    def _content_of(self, artifact: Mapping[Any, Any]) -> bytes:
        try:
            return self._store.artifacts.content_of(artifact["sha256"])
        except StoreError as error:
            lost = f"{artifact['name']} of job {self._job_id} is lost: {error}"
            raise StoreError(f"{lost}. Recheck its candidates, or export it without code") from None

    def _rows_of(self, table: Table, attempts: Sequence[JobAttempt]) -> Select[*tuple[Any, ...]]:
        def own(owned: Table, column: str = "id") -> Select[Any]:
            return select(owned.c[column]).where(owned.c.job_id == self._job_id)

        def on(hosts: Sequence[str]) -> Select[Any]:
            return select(devices.c.id).where(devices.c.host.in_(hosts))

        meanwhile = (
            readings.c.device_id.in_(on(each.hosts))
            & readings.c.at.between(int(each.started_at), int(each.ended_at))
            for each in attempts
        )
        special = {
            # A job may profile the candidate of another, and another may have taken over its run.
            candidates: candidates.c.id.in_(
                own(candidates).union(own(schema.profiles, "candidate_id"))
            ),
            runs: runs.c.id.in_(own(runs).union(own(steps, "run_id"))),
            devices: devices.c.id.in_(on([host for each in attempts for host in each.hosts])),
            readings: or_(False, *meanwhile),
        }
        return select(table).where(
            special[table] if table in special else table.c.job_id == self._job_id  # noqa: SIM401
        )


def _without_processes(row: Mapping[Any, Any]) -> Row:
    """Who uses a GPU now is no part of a job."""
    card = row.get("card")
    return {**row, **({"card": {x: card[x] for x in card if x != PROCESSES}} if card else {})}
