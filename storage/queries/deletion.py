"""Deletes jobs. What another job's candidates descend from stays, so no lineage is broken."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, delete, func, or_, select, union, update

from storage import schema
from storage.errors import StoreError
from storage.queries.base import Queries, upsert
from storage.queries.jobs import get_job
from storage.records import DIGEST_ARTIFACT, JobState, Mark, recording_suffix
from storage.schema import artifacts, candidates, devices, jobs, last_numbers, runs, steps, verdicts

_WHOLLY_ITS_OWN = (
    schema.profiles,
    schema.samples,
    schema.metrics,
    schema.logs,
    schema.tallies,
    steps,
    runs,
)
_KEPT = "deleted, but for the candidates that other jobs build on"


@dataclass(frozen=True)
class Deletion:
    jobs: tuple[int, ...]
    candidates: int
    kept_candidates: int
    runs: tuple[str, ...]

    def __str__(self) -> str:
        said = f"{'jobs' if self.jobs[1:] else 'job'} {', '.join(map(str, self.jobs))}"
        said += f", with {_counted(self.candidates)} and every log, verdict and profile."
        if self.runs:
            said += f" The charts of {', '.join(self.runs)} go too; the weights stay in the folder."
        if self.kept_candidates:
            said += f" Other jobs build on {_counted(self.kept_candidates)}, kept but not ranked."
        return said


class Deletions(Queries):
    """Its methods raise `StoreError` for jobs that cannot be deleted."""

    def plan(self, job_ids: Collection[int]) -> Deletion:
        with self._database.read() as connection:
            return _planned(connection, job_ids)

    def delete(self, job_ids: Collection[int]) -> Deletion:
        """All or nothing. Their files stay until garbage is collected."""
        with self._database.write() as connection:
            deletion = _planned(connection, job_ids, lock=True)
            _note_last_numbers(connection)
            _delete_rows(connection, deletion.jobs)
        return deletion

    def count(self) -> int:
        with self._database.read() as connection:
            return deletions_in(connection)


def deletions_in(connection: Connection) -> int:
    return connection.scalar(select(last_numbers.c.number).filter_by(name=schema.DELETIONS)) or 0


def _planned(connection: Connection, job_ids: Collection[int], *, lock: bool = False) -> Deletion:
    ids = tuple(sorted(set(job_ids)))
    for job in (get_job(connection, each, lock=lock) for each in ids):
        if job.state.active:
            raise StoreError(f"job {job.id} is {job.state}; stop it first")
    parts = union(
        select(runs.c.id, runs.c.job_id), select(steps.c.run_id, steps.c.job_id)
    ).subquery()
    own_runs = select(parts.c.id).where(parts.c.job_id.in_(ids))
    others = select(parts.c.job_id).where(parts.c.id.in_(own_runs), parts.c.job_id.not_in(ids))
    if sharing := sorted(set(connection.scalars(others))):
        listed = " ".join(map(str, sorted([*ids, *sharing])))
        raise StoreError(
            f"a training run goes on over several jobs; delete them together: {listed}"
        )
    count = select(func.count()).where(candidates.c.job_id.in_(ids))
    whole, kept = (
        connection.execute(each).scalar_one()
        for each in (count, count.where(candidates.c.id.in_(_needed(ids))))
    )
    names = connection.scalars(select(runs.c.name).where(runs.c.job_id.in_(ids)))
    return Deletion(ids, whole - kept, kept, tuple(names))


def _needed(ids: Collection[int]) -> Select[Any]:
    """The candidates that other jobs name, with all their ancestors."""
    child, own = candidates.alias(), candidates.c.job_id.in_(ids)
    naming = child.c.parent_id, schema.samples.c.parent_id, schema.profiles.c.candidate_id
    is_named = or_(
        *(candidates.c.id.in_(select(x).where(x.table.c.job_id.not_in(ids))) for x in naming)
    )
    line = (
        select(*candidates.c["id", "parent_id"])
        .where(own, is_named)
        .cte(recursive=True, nesting=True)
    )
    parent = candidates.alias()
    line = line.union(select(*parent.c["id", "parent_id"]).where(parent.c.id == line.c.parent_id))
    return select(line.c.id)


def _delete_rows(connection: Connection, ids: Collection[int]) -> None:
    def remove(table: Any, *conditions: ColumnElement[bool]) -> None:
        connection.execute(delete(table).where(table.c.job_id.in_(ids), *conditions))

    needed = [*connection.scalars(_needed(ids))]
    for table in _WHOLLY_ITS_OWN:
        remove(table)
    remove(verdicts, verdicts.c.candidate_id.not_in(needed))
    remove(
        artifacts, artifacts.c.candidate_id.is_not(None), artifacts.c.candidate_id.not_in(needed)
    )
    remove(candidates, candidates.c.id.not_in(needed))
    kept = [
        *connection.scalars(
            select(candidates.c.job_id).distinct().where(candidates.c.job_id.in_(ids))
        )
    ]
    remove(artifacts, artifacts.c.job_id.not_in(kept) | (artifacts.c.name == DIGEST_ARTIFACT))
    remove(schema.stints, schema.stints.c.job_id.not_in(kept))
    connection.execute(delete(jobs).where(jobs.c.id.in_(ids), jobs.c.id.not_in(kept)))

    unranked = update(verdicts).where(verdicts.c.job_id.in_(kept)).filter_by(mark=None)
    connection.execute(unranked.values(mark=Mark.DELETED.value))
    ended = {"state": JobState.FINISHED.value, "message": _KEPT}
    connection.execute(update(jobs).where(jobs.c.id.in_(kept)).values(ended))

    is_imported = or_(*(devices.c.host.endswith(recording_suffix(each)) for each in ids))
    imported = select(devices.c.id).where(is_imported)
    connection.execute(delete(schema.readings).where(schema.readings.c.device_id.in_(imported)))
    connection.execute(delete(devices).where(is_imported))


def _note_last_numbers(connection: Connection) -> None:
    numbers = {schema.DELETIONS: deletions_in(connection) + 1}
    for table in schema.NUMBERED_ONCE:
        numbers[table.name] = connection.scalar(select(func.max(table.c.id))) or 0
    for name, number in numbers.items():
        new = upsert(connection, last_numbers).values(name=name, number=number)
        is_higher = last_numbers.c.number < number
        connection.execute(
            new.on_conflict_do_update(
                index_elements=["name"], set_={"number": number}, where=is_higher
            )
        )


def _counted(count: int) -> str:
    return f"{count:,} candidate" + "s" * (count != 1)
