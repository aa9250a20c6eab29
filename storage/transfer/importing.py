"""Puts batches from another store into this one, under new numbers."""

import re
from collections import ChainMap
from collections.abc import Mapping, MutableMapping

from sqlalchemy import Connection, delete, insert

from storage.queries.base import Queries, upsert
from storage.queries.jobs import add_hosts, update_claimed
from storage.queries.tallies import count_verdicts
from storage.queries.telemetry import register_device
from storage.records import RECORDING, Job, Mark
from storage.schema import candidates, readings, runs, steps
from storage.store import Store
from storage.transfer.exporting import TABLES, Row, RowBatch

Numbers = MutableMapping[tuple[str, int | None], int]
"""Ours, by the table and the number in the other store."""

_LINKS = {"parent_id": "candidates", "candidate_id": "candidates", "run_id": "runs"}
_CANDIDATE = re.compile(r"\b([Cc]andidate )(\d{1,18})\b")


class Unpacker(Queries):
    def __init__(
        self, store: Store, job: Job, suffix: str, known: Mapping[int, int] | None = None
    ) -> None:
        """`suffix` sets its runs and hosts apart. `known` are candidates that are here already."""
        super().__init__(store.database)
        self._artifacts, self._job, self._suffix = store.artifacts, job, suffix
        self._numbers: Numbers = {("candidates", old): new for old, new in (known or {}).items()}

    def unpack(self, batch: RowBatch) -> None:
        """Into a job that the caller is running."""
        for content in batch.files.values():
            self._artifacts.put(content)
        numbers = ChainMap({}, self._numbers)  # The new ones count once they are committed.
        with self._database.write() as connection:
            self._artifacts.hold(connection, batch.files)
            update_claimed(connection, self._job)
            self._write(connection, batch, numbers)
        self._numbers.update(numbers.maps[0])

    def renumbered(self, text: str) -> str:
        def ours(found: re.Match[str]) -> str:
            return f"{found[1]}{self._numbers.get(('candidates', int(found[2])), '?')}"

        return _CANDIDATE.sub(ours, text)

    def _write(self, connection: Connection, batch: RowBatch, numbers: Numbers) -> None:
        name = batch.table
        if name in ("candidates", "runs", "devices"):
            for row in batch.rows:
                if name != "candidates" or (name, row["id"]) not in numbers:
                    numbers[name, row["id"]] = self._write_named(connection, name, row, numbers)
        elif name == "readings":
            rows = [x | {"device_id": numbers.get(("devices", x["device_id"]))} for x in batch.rows]
            connection.execute(upsert(connection, readings).on_conflict_do_nothing(), rows)
        elif name == "steps":
            for row in batch.rows:
                self._write_step(connection, self._ours(row, numbers))
        else:
            rows = [self._ours(each, numbers) for each in batch.rows]
            if name == "verdicts" and self._job.is_recording:
                rows = [*map(_as_imported, rows)]
            elif name == "verdicts":
                count_verdicts(connection, rows)
            connection.execute(insert(TABLES[name]), rows)

    def _ours(self, row: Row, numbers: Numbers) -> Row:
        ours = {name: value for name, value in row.items() if name != "id"}
        ours |= {x: numbers.get((table, row[x])) for x, table in _LINKS.items() if x in row}
        if "text" in row:
            ours["text"] = self.renumbered(row["text"])
        return ours | {"job_id": self._job.id}

    def _write_named(self, connection: Connection, name: str, row: Row, numbers: Numbers) -> int:
        """A row that others name."""
        if name == "devices":
            add_hosts(connection, self._job, [host := row["host"] + self._suffix])
            return register_device(connection, host, row["key"], row["card"])
        row = self._ours(row, numbers)
        if name == "candidates":
            new = insert(candidates).values(row).returning(candidates.c.id)
        else:
            task = RECORDING if self._job.is_recording else row["task"]
            row |= {"name": row["name"] + self._suffix, "task": task}
            taken_over = {name: row[name] for name in ("job_id", "task", "card") if row[name]}
            run = upsert(connection, runs).values(row)
            run = run.on_conflict_do_update(index_elements=["name"], set_=taken_over)
            new = run.returning(runs.c.id)
        return int(connection.execute(new).scalar_one())

    def _write_step(self, connection: Connection, row: Row) -> None:
        """Steps from here on that an earlier job made led to weights that were never saved."""
        forgotten = delete(steps).filter_by(run_id=row["run_id"], stage=row["stage"])
        connection.execute(forgotten.where(steps.c.number >= row["number"]))
        completions = [
            each | {"candidate": self._numbers.get(("candidates", each["candidate"]))}
            for each in row["completions"]
        ]
        connection.execute(insert(steps).values(row | {"completions": completions}))


def _as_imported(verdict: Row) -> Row:
    if verdict["mark"] == Mark.OVERTURNED:
        verdict = verdict | {"objective": None, "data": verdict["data"] | {"overturned": True}}
    return verdict | {"mark": Mark.IMPORTED.value, "data": verdict["data"] | {"imported": True}}
