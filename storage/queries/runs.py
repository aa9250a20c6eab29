"""Training runs, and their steps with the completions of each."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, insert, select, update

from storage.clock import Now
from storage.queries.base import Queries
from storage.queries.jobs import update_claimed
from storage.records import Job, Run, Stage, Step, StoredStep
from storage.schema import runs, steps


class Runs(Queries):
    def take_over(self, job: Job, name: str, step: int | None) -> int:
        """Go on from this step, or with None from nothing. Returns the run's id.

        Later steps are forgotten, as the weights that they led to were never saved.
        """
        with self._database.write() as connection:
            update_claimed(connection, job)
            change = update(runs).where(runs.c.name == name).values(job_id=job.id, task=job.task)
            new = insert(runs).values(
                name=name, task=job.task, job_id=job.id, card={}, created_at=Now()
            )
            run_id = connection.scalar(change.returning(runs.c.id))
            run_id = run_id or connection.execute(new.returning(runs.c.id)).scalar_one()
            later = (
                ()
                if step is None
                else (steps.c.stage != Stage.WARM_START.value, steps.c.number > step)
            )
            connection.execute(delete(steps).where(steps.c.run_id == run_id, *later))
        return int(run_id)

    def describe(self, job: Job, run_id: int, card: Mapping[str, Any]) -> None:
        with self._database.write() as connection:
            update_claimed(connection, job)
            connection.execute(update(runs).where(runs.c.id == run_id).values(card=dict(card)))

    def add_step(
        self, job: Job, run_id: int, step: Step, completions: Sequence[Mapping[str, Any]]
    ) -> None:
        """It replaces any that has its stage and number."""
        new = insert(steps).values(
            run_id=run_id, created_at=Now(), completions=list(completions), **vars(step)
        )
        with self._database.write() as connection:
            update_claimed(connection, job)
            connection.execute(delete(steps).where(*_the_step(run_id, step.stage, step.number)))
            connection.execute(new)

    def newest(
        self, limit: int, *, name: str | None = None, job_id: int | None = None
    ) -> list[Run]:
        wanted = {"name": name, "job_id": job_id}
        query = select(runs).filter_by(**{key: value for key, value in wanted.items() if value})
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(runs.c.job_id.desc()).limit(limit))
            return [Run(**row._asdict()) for row in rows]

    def of_job(self, job_id: int) -> list[Run]:
        """Also one that a later job has taken over."""
        had_step = exists().where(steps.c.run_id == runs.c.id, steps.c.job_id == job_id)
        with self._database.read() as connection:
            own = connection.execute(select(runs).filter_by(job_id=job_id)).all()
            rows = own or connection.execute(select(runs).where(had_step))
            return [Run(**row._asdict()) for row in rows]

    def steps(self, run_id: int, after: int = 0) -> list[StoredStep]:
        """Oldest first, leaving out those up to the id `after`."""
        query = select(*steps.c["job_id", "stage", "number", "metrics", "id", "created_at"])
        query = query.where(steps.c.run_id == run_id, steps.c.id > after).order_by(steps.c.id)
        with self._database.read() as connection:
            return [StoredStep(*row) for row in connection.execute(query)]

    def completions(self, run_id: int, stage: str, number: int) -> list[dict[str, Any]]:
        query = select(steps.c.completions).where(*_the_step(run_id, stage, number))
        with self._database.read() as connection:
            return connection.scalar(query) or []


def _the_step(run_id: int, stage: str, number: int) -> list[ColumnElement[bool]]:
    return [steps.c.run_id == run_id, steps.c.stage == stage, steps.c.number == number]
