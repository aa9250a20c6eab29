"""A job's log and metrics."""

from collections.abc import Mapping

from sqlalchemy import delete, func, insert, select

from storage.clock import Now
from storage.queries.base import Queries
from storage.records import LogLine
from storage.schema import logs, metrics

MOST_LINES = 20_000
_LONGEST_TEXT = 10_000


class Journal(Queries):
    def log(self, job_id: int, text: str) -> None:
        with self._database.write() as connection:
            connection.execute(
                insert(logs).values(job_id=job_id, text=storable(text), created_at=Now())
            )
            newest_first = select(logs.c.id).filter_by(job_id=job_id).order_by(logs.c.id.desc())
            if too_old := connection.scalar(newest_first.offset(MOST_LINES).limit(1)):
                connection.execute(
                    delete(logs).filter_by(job_id=job_id).where(logs.c.id <= too_old)
                )

    def lines(
        self, job_id: int, *, after: int = 0, last: int = 200, until: float = 1e18
    ) -> list[LogLine]:
        """The end of the log, oldest first, leaving out the lines up to the id `after`."""
        query = (
            select(logs.c.id, logs.c.text, logs.c.created_at)
            .where(logs.c.job_id == job_id, logs.c.id > after, logs.c.created_at <= until)
            .order_by(logs.c.id.desc())
            .limit(last)
        )
        with self._database.read() as connection:
            return [LogLine(*row) for row in connection.execute(query)][::-1]

    def measure(self, job_id: int, step: int, values: Mapping[str, float]) -> None:
        if not values:
            return
        new = insert(metrics).values(job_id=job_id, step=step, created_at=Now())
        with self._database.write() as connection:
            connection.execute(
                new, [{"name": name, "value": each} for name, each in values.items()]
            )

    def value_at(self, job_id: int, name: str, moment: float) -> float | None:
        query = select(metrics.c.value).filter_by(job_id=job_id, name=name)
        query = query.where(metrics.c.created_at <= moment).order_by(metrics.c.step.desc())
        with self._database.read() as connection:
            value: float | None = connection.scalar(query.limit(1))
        return value

    def latest_metrics(self, job_id: int) -> dict[str, float]:
        newest = select(func.max(metrics.c.id)).where(metrics.c.job_id == job_id)
        query = select(metrics.c.name, metrics.c.value).where(
            metrics.c.id.in_(newest.group_by(metrics.c.name))
        )
        with self._database.read() as connection:
            return {row.name: row.value for row in connection.execute(query)}


def storable(text: str) -> str:
    """Databases refuse NUL and lone surrogates, and a candidate's messages may hold both."""
    return text[:_LONGEST_TEXT].encode(errors="replace").decode().replace("\0", "?")
