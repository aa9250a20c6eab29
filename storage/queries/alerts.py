"""Trouble that somebody should see, even if it is over by the time that they look."""

from sqlalchemy import Connection, Text, insert, literal, select, union_all, update

from storage.clock import SILENT_SECONDS, Now
from storage.queries.base import Queries
from storage.queries.journal import storable
from storage.records import Alert, AlertKind
from storage.schema import alerts, workers

_SAME_ALERT_SECONDS = 300
_FIELDS = ("kind", "subject", "message", "first_at", "last_at")
# Worked out on reading, since no worker may be left to record it.
_SILENT_WORKERS = select(
    literal(AlertKind.SILENT_WORKER.value).label("kind"),
    (workers.c.host + ", process " + workers.c.pid.cast(Text)).label("subject"),
    literal("it stopped sending heartbeats").label("message"),
    workers.c.heartbeat_at.label("first_at"),
    Now().label("last_at"),
).where(workers.c.heartbeat_at < Now() - SILENT_SECONDS)


class Alerts(Queries):
    def note(self, kind: AlertKind, subject: str, message: str) -> None:
        """Trouble that goes on, or soon comes back, stays one alert."""
        own, now = {"kind": kind.value, "subject": subject}, {"message": storable(message)}
        recent = update(alerts).filter_by(**own)
        recent = recent.where(alerts.c.last_at > Now() - _SAME_ALERT_SECONDS)
        with self._database.write() as connection:
            if not connection.execute(recent.values(last_at=Now(), **now)).rowcount:
                new = insert(alerts).values(first_at=Now(), last_at=Now(), **own, **now)
                connection.execute(new)

    def newest(self, limit: int) -> list[Alert]:
        kept = select(*alerts.c[_FIELDS]).order_by(alerts.c.last_at.desc()).limit(limit)
        both = union_all(select(kept.subquery()), _SILENT_WORKERS).subquery()
        query = select(both).order_by(both.c.last_at.desc(), both.c.subject).limit(limit)
        with self._database.read() as connection:
            return [Alert(*row) for row in connection.execute(query)]


def keep_silent_workers(connection: Connection) -> None:
    """Before their rows are deleted."""
    connection.execute(insert(alerts).from_select(_FIELDS, _SILENT_WORKERS))
