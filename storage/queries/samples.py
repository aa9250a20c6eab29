"""A language model's replies. Each is stored as it arrives, so that none is paid for twice."""

from dataclasses import asdict

from sqlalchemy import ColumnElement, func, insert, select, update

from storage.clock import Now
from storage.queries.base import Queries
from storage.queries.jobs import update_claimed
from storage.queries.journal import storable
from storage.records import Job, NewSample, Sample, SampleTexts
from storage.schema import candidates, samples

_SAMPLES = select(*(each for each in samples.c if each.name != "texts"))


class Samples(Queries):
    def add(self, job: Job, sample: NewSample, texts: SampleTexts) -> Sample:
        row = asdict(sample) | {"model": storable(sample.model), "texts": asdict(texts)}
        new = insert(samples).values(job_id=job.id, created_at=Now(), **row)
        with self._database.write() as connection:
            update_claimed(connection, job)
            stored = connection.execute(new.returning(*_SAMPLES.selected_columns)).one()
        return Sample(**stored._asdict())

    def give_feedback(self, job: Job, sample_id: int, feedback: str) -> None:
        change = update(samples).where(samples.c.id == sample_id)
        with self._database.write() as connection:
            update_claimed(connection, job)
            connection.execute(change.values(feedback=storable(feedback)))

    def get(self, sample_id: int) -> Sample | None:
        fits = 0 < sample_id < 2**63
        return next(iter(self._where(samples.c.id == sample_id)), None) if fits else None

    def of_job(self, job_id: int) -> list[Sample]:
        """The job's samples, ordered by attempt and number."""
        return self._where(samples.c.job_id == job_id)

    def texts(self, sample_id: int) -> SampleTexts:
        with self._database.read() as connection:
            query = select(samples.c.texts).where(samples.c.id == sample_id)
            return SampleTexts(**connection.execute(query).scalar_one())

    def candidate_ids(self, job_id: int) -> dict[str, int]:
        """The ids of the job's candidates, by digest."""
        query = select(candidates.c.digest, func.min(candidates.c.id))
        query = query.where(candidates.c.job_id == job_id).group_by(candidates.c.digest)
        with self._database.read() as connection:
            return dict(connection.execute(query).all())

    def _where(self, condition: ColumnElement[bool]) -> list[Sample]:
        query = _SAMPLES.where(condition).order_by(samples.c.attempt, samples.c.number)
        with self._database.read() as connection:
            return [Sample(**row._asdict()) for row in connection.execute(query)]
