"""Takes what one job recorded out of a store, and puts it into another under new numbers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, Table, delete, func, insert, or_, select

from storage import schema
from storage.jobs import add_hosts, update_claimed
from storage.queries import Queries, upsert
from storage.records import Job
from storage.schema import candidates, devices, readings, runs, samples, steps, stints
from storage.store import Store
from storage.telemetry import register_device

Row = dict[str, Any]

# A row of these belongs to one job, and never changes once that job has it whole.
_RECORDS = (
    schema.verdicts,
    schema.artifacts,
    schema.profiles,
    samples,
    schema.metrics,
    schema.logs,
)
_CANDIDATE = re.compile(r"\b([Cc]andidate )(\d+)")


@dataclass(frozen=True)
class Parcel:
    rows: Mapping[str, list[Row]]
    """By table."""
    files: Mapping[str, bytes]
    """Artifacts, by their hashes."""


class Packer(Queries):
    def __init__(self, store: Store, job_id: int) -> None:
        super().__init__(store.database)
        self._artifacts, self._job_id = store.artifacts, job_id
        self._packed: dict[str, int] = {}

    def pack(self) -> Parcel:
        """What is new since the last parcel."""
        with self._database.read() as connection:
            rows = {
                table.name: [dict(each) for each in connection.execute(query).mappings()]
                for table, query in self._queries(connection).items()
            }
        hashes = {each["sha256"] for each in rows["artifacts"]}
        parcel = Parcel(rows, {each: self._artifacts.content_of(each) for each in hashes})
        for name, own in rows.items():
            if own and name not in ("runs", "stints", "devices"):
                self._packed[name] = own[-1]["at" if name == "readings" else "id"]
        return parcel

    def _queries(self, connection: Connection) -> dict[Table, Select[*tuple[Any, ...]]]:
        def own(table: Table, column: str = "id") -> Select[Any]:
            return select(table.c[column]).where(table.c.job_id == self._job_id)

        def new(table: Table, *conditions: Any, by: str = "id") -> Select[*tuple[Any, ...]]:
            is_new = table.c[by] > self._packed.get(table.name, 0)
            return select(table).where(is_new, *conditions).order_by(table.c[by])

        last_sign = select(schema.jobs.c.heartbeat_at).filter_by(id=self._job_id).scalar_subquery()
        end = func.coalesce(stints.c.ended_at, last_sign).label("ended_at")
        stays = select(
            stints.c.attempt, stints.c.runner, stints.c.other_hosts, stints.c.started_at, end
        )
        stays = stays.where(stints.c.job_id == self._job_id)
        spans = [
            (host, int(stay.started_at), int(stay.ended_at))
            for stay in connection.execute(stays)
            for host in (stay.runner.rpartition(":")[0], *(stay.other_hosts or "").splitlines())
        ]
        meanwhile = (
            readings.c.device_id.in_(select(devices.c.id).filter_by(host=host))
            & readings.c.at.between(start, stop)
            for host, start, stop in spans
        )
        # A job may judge or profile the candidates of others.
        used = (own(each, "candidate_id") for each in (schema.verdicts, schema.profiles))
        return {
            candidates: new(candidates, candidates.c.id.in_(own(candidates).union(*used))),
            **{each: new(each, each.c.job_id == self._job_id) for each in (*_RECORDS, steps)},
            runs: select(runs).where(runs.c.id.in_(own(runs).union(own(steps, "run_id")))),
            stints: stays,
            devices: select(devices).where(devices.c.host.in_([each[0] for each in spans])),
            readings: new(readings, or_(False, *meanwhile), by="at"),
        }


class Unpacker(Queries):
    def __init__(
        self, store: Store, job: Job, suffix: str, known: Mapping[int, int] | None = None
    ) -> None:
        """`suffix` sets its runs and hosts apart. `known` are candidates that are here already."""
        super().__init__(store.database)
        self._artifacts, self._job, self._suffix = store.artifacts, job, suffix
        self._numbers = dict(known or {})

    def unpack(self, parcel: Parcel) -> None:
        """Into a job that the caller is running."""
        with self._database.write() as connection:
            update_claimed(connection, self._job)
            numbers = self._write(connection, parcel)
        self._numbers = numbers

    def renumbered(self, text: str) -> str:
        return _renumbered(text, self._numbers)

    def _write(self, connection: Connection, parcel: Parcel) -> dict[int, int]:
        for content in parcel.files.values():
            self._artifacts.put(content)
        numbers = dict(self._numbers)

        def ours(row: Row) -> Row:
            row = {name: value for name, value in row.items() if name != "id"}
            links = {
                name: numbers.get(row[name]) for name in ("parent_id", "candidate_id") & row.keys()
            }
            texts = {"text": _renumbered(row["text"], numbers)} if "text" in row else {}
            return row | links | texts | {"job_id": self._job.id}

        for row in parcel.rows["candidates"]:
            if row["id"] not in numbers:
                new = insert(candidates).values(ours(row)).returning(candidates.c.id)
                numbers[row["id"]] = connection.execute(new).scalar_one()
        for table in _RECORDS:
            if rows := parcel.rows[table.name]:
                connection.execute(insert(table), [*map(ours, rows)])
        run_ids = {row["id"]: self._write_run(connection, ours(row)) for row in parcel.rows["runs"]}
        for row in parcel.rows["steps"]:
            completions = [
                x | {"candidate": numbers.get(x["candidate"])} for x in row["completions"]
            ]
            changed = {"run_id": run_ids[row["run_id"]], "completions": completions}
            self._write_step(connection, ours(row) | changed)
        self._write_telemetry(connection, parcel)
        return numbers

    def _write_run(self, connection: Connection, row: Row) -> int:
        row["name"] += self._suffix
        taken_over = {name: row[name] for name in ("job_id", "task", "card") if row[name]}
        new = upsert(connection, runs).values(row)
        new = new.on_conflict_do_update(index_elements=["name"], set_=taken_over)
        return int(connection.execute(new.returning(runs.c.id)).scalar_one())

    def _write_step(self, connection: Connection, row: Row) -> None:
        """Steps from here on that an earlier job made led to weights that were never saved."""
        forgotten = delete(steps).filter_by(run_id=row["run_id"], stage=row["stage"])
        connection.execute(forgotten.where(steps.c.number >= row["number"]))
        connection.execute(insert(steps).values(row))

    def _write_telemetry(self, connection: Connection, parcel: Parcel) -> None:
        ids = {
            row["id"]: register_device(
                connection, row["host"] + self._suffix, row["key"], row["card"]
            )
            for row in parcel.rows["devices"]
        }
        if rows := [row | {"device_id": ids[row["device_id"]]} for row in parcel.rows["readings"]]:
            connection.execute(upsert(connection, readings).on_conflict_do_nothing(), rows)
        add_hosts(
            connection, self._job, {row["host"] + self._suffix for row in parcel.rows["devices"]}
        )


def _renumbered(text: str, numbers: Mapping[int, int]) -> str:
    return _CANDIDATE.sub(lambda found: f"{found[1]}{numbers.get(int(found[2]), '?')}", text)
