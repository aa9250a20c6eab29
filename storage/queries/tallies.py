"""How many verdicts there are. They are counted as they come, so that nobody has to count them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, func, select

from storage.queries.base import Queries, upsert
from storage.schema import tallies

_KEY = ("job_id", "task", "variant", "status")


class Tallies(Queries):
    """Imported verdicts are not among them."""

    def by_status(self, **among: object) -> dict[str, int]:
        """`among` may name a `job_id`, `task` and `variant`."""
        query = select(tallies.c.status, func.sum(tallies.c.verdicts)).filter_by(**among)
        with self._database.read() as connection:
            rows = connection.execute(query.group_by(tallies.c.status))
            return {status: int(count) for status, count in rows}

    def correct_variants(self, task: str) -> list[str]:
        """Those with a correct verdict, from the one that was last worked on."""
        query = select(tallies.c.variant).filter_by(task=task, status="correct")
        query = query.group_by(tallies.c.variant).order_by(func.max(tallies.c.job_id).desc())
        with self._database.read() as connection:
            return list(connection.scalars(query))


def count_verdicts(connection: Connection, rows: Iterable[Mapping[str, Any]]) -> None:
    for key, count in Counter(tuple(row[name] for name in _KEY) for row in rows).items():
        new = upsert(connection, tallies).values(
            verdicts=count, **dict(zip(_KEY, key, strict=True))
        )
        more = {"verdicts": tallies.c.verdicts + count}
        connection.execute(new.on_conflict_do_update(index_elements=_KEY, set_=more))
