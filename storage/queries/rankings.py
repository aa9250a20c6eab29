"""The results that a leaderboard is made of, read without visiting all that a search tried."""

from typing import Any

from sqlalchemy import Select, select, tuple_

from storage.queries.base import Queries
from storage.queries.results import COUNTS, RANKED, comparable
from storage.records import Result
from storage.schema import jobs, tallies, verdicts


class Rankings(Queries):
    """With a `metric`, only verdicts that have it count."""

    def contenders(self, task: str, variant: str, metric: str, whole_kind: str) -> list[Result]:
        """Best first: what people gave, all of the jobs of `whole_kind`, and each other's best."""
        ranked = _ranked(metric)
        own = select(tallies.c.job_id).filter_by(task=task, variant=variant, status="correct")
        # As expressions, or SQLite would walk the whole variant for each job.
        alike = verdicts.c.task + "" == task, verdicts.c.variant + "" == variant
        best = ranked.with_only_columns(verdicts.c.id).where(*alike).limit(1)
        best = best.where(verdicts.c.job_id == tallies.c.job_id).correlate(tallies)
        whole = own.join(jobs).where(jobs.c.kind == whole_kind)
        queries = (
            ranked.where(*comparable(task, variant, by_hand=True)),
            ranked.where(verdicts.c.id.in_(own.with_only_columns(best.scalar_subquery()))),
            ranked.where(verdicts.c.job_id.in_(whole), *alike),
        )
        with self._database.read() as connection:
            found = {Result(*row) for query in queries for row in connection.execute(query)}
        return sorted(found, key=lambda each: (each.objective, each.created_at))

    def leads(self, task: str, variant: str, metric: str) -> list[Result]:
        """Each result that beat all before it, oldest first."""
        query = _ranked(metric).add_columns(verdicts.c.id).where(*comparable(task, variant))
        found, earlier = list[Result](), query
        with self._database.read() as connection:
            while row := connection.execute(earlier.limit(1)).first():
                *fields, number = row
                found.insert(0, best := Result(*fields))
                is_next = tuple_(verdicts.c.objective, verdicts.c.id) > (best.objective, number)
                earlier = query.where(is_next, verdicts.c.id + 0 < number)
        return found


def _ranked(metric: str) -> Select[*tuple[Any, ...]]:
    has_metric = verdicts.c.data["metrics", metric].as_string().is_not(None)
    return RANKED.where(COUNTS, *[has_metric] * bool(metric))
