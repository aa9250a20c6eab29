"""What profilers measured of candidates. Each is a record of its own, beside the verdict."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Column, insert, select

from storage.clock import Now
from storage.queries.base import Queries
from storage.queries.jobs import update_claimed
from storage.records import RECORDING, Job
from storage.schema import candidates, jobs, profiles


class Profiles(Queries):
    def record(self, job: Job, candidate_id: int, profile: Mapping[str, Any]) -> None:
        new = insert(profiles).values(
            candidate_id=candidate_id, job_id=job.id, created_at=Now(), data=profile
        )
        with self._database.write() as connection:
            update_claimed(connection, job)
            connection.execute(new)

    def newest(self, task: str, digest: str) -> dict[str, Any] | None:
        """The newest profile of any candidate with this code: each job stores its own copy."""
        found: dict[str, Any] | None = self._of_newest(profiles.c.data, task, digest)
        return found

    def job_of_newest(self, task: str, digest: str) -> int:
        return int(self._of_newest(profiles.c.job_id, task, digest) or 0)

    def _of_newest(self, column: Column[Any], task: str, digest: str) -> Any:
        query = (
            select(column)
            .join(candidates, candidates.c.id == profiles.c.candidate_id)
            .join(jobs, jobs.c.id == profiles.c.job_id)
            .where(candidates.c.digest == digest, jobs.c.task == task, jobs.c.kind != RECORDING)
        )
        with self._database.read() as connection:
            return connection.scalar(query.order_by(profiles.c.id.desc()).limit(1))
