"""Which workers are alive."""

from sqlalchemy import delete, insert, select, update

from storage.clock import SILENT_SECONDS, Now
from storage.queries.alerts import keep_silent_workers
from storage.queries.base import Queries
from storage.records import Worker
from storage.schema import workers

_ALIVE = workers.c.heartbeat_at >= Now() - SILENT_SECONDS


class Workers(Queries):
    def heartbeat(self, worker_id: str, host: str, pid: int) -> None:
        with self._database.write() as connection:
            beat = update(workers).where(workers.c.id == worker_id).values(heartbeat_at=Now())
            if not connection.execute(beat).rowcount:
                keep_silent_workers(connection)
                connection.execute(delete(workers).where(~_ALIVE))
                new = {"id": worker_id, "host": host, "pid": pid}
                connection.execute(
                    insert(workers).values(started_at=Now(), heartbeat_at=Now(), **new)
                )

    def leave(self, worker_id: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(workers).where(workers.c.id == worker_id))

    def live(self) -> list[Worker]:
        query = select(workers).where(_ALIVE).order_by(workers.c.started_at)
        with self._database.read() as connection:
            return [Worker(**row._asdict()) for row in connection.execute(query)]
