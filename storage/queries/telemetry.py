"""Devices and their readings. A figure that is missing is NULL, and never becomes a zero."""

import functools
import operator
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, delete, func, insert, select

from storage.clock import Now
from storage.queries.base import Queries, upsert
from storage.records import Device, recording_suffix
from storage.schema import LEVELS, SPIKES, devices, readings

Reading = Mapping[str, float | None]

# Past each age in seconds, a row stands for so many.
THINNING = ((6 * 3600, 30), (30 * 86_400, 900))

_NOTHING = dict.fromkeys((*LEVELS, "joules", "throttle"))
_THROTTLE_BITS = 12
_UNMERGED = select(
    *(each for each in readings.c if each.name not in SPIKES.values()),
    *(func.coalesce(*readings.c[spike, level]).label(spike) for level, spike in SPIKES.items()),
).order_by(readings.c.device_id, readings.c.at)
_ROWS_AT_ONCE = 120


class Telemetry(Queries):
    def now(self) -> float:
        with self._database.read() as connection:
            return float(connection.execute(select(Now())).scalar_one())

    def register(self, host: str, key: str, card: Mapping[str, Any]) -> int:
        with self._database.write() as connection:
            return register_device(connection, host, key, card)

    def add(self, at: int, by_device: Mapping[int, Reading]) -> None:
        """Where several processes read one host, the first reading of a second stands."""
        rows = [
            {**_NOTHING, **each, "device_id": number, "at": at, "seconds": 1}
            for number, each in by_device.items()
        ]
        with self._database.write() as connection:
            connection.execute(upsert(connection, readings).on_conflict_do_nothing(), rows)

    def devices(self, hosts: Collection[str] | None = None) -> list[Device]:
        """Those of recordings only if their hosts are named."""
        last = select(func.max(readings.c.at)).where(readings.c.device_id == devices.c.id)
        query = select(devices, last.scalar_subquery().label("read_at")).order_by(devices.c.id)
        is_real = ~devices.c.host.like(f"%{recording_suffix('%')}")
        query = query.where(is_real if hosts is None else devices.c.host.in_(hosts))
        with self._database.read() as connection:
            return [Device(**row._asdict()) for row in connection.execute(query)]

    def series(
        self, device_ids: Collection[int], since: float, step: int, until: float = 2**62
    ) -> list[dict[str, Any]]:
        """One row for each device and `step` seconds that have any reading."""
        names, rows = self.table(device_ids, since, step, until)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def table(
        self, device_ids: Collection[int], since: float, step: int, until: float = 2**62
    ) -> tuple[list[str], list[tuple[Any, ...]]]:
        """The same, as the columns' names and plain rows."""
        within = readings.c.device_id.in_(device_ids), readings.c.at.between(int(since), int(until))
        query = _merged(step, *within) if step > 1 else _UNMERGED.where(*within)
        with self._database.read() as connection:
            found = connection.execute(query)
            return list(found.keys()), [*map(tuple, found.all())]

    def joules(self, device_ids: Collection[int], start: float, end: float) -> float | None:
        """A thinned row that lies partly within counts in proportion."""
        longest = THINNING[-1][1]
        within = (
            readings.c.device_id.in_(device_ids),
            readings.c.at.between(int(start) - longest, int(end)),
        )
        whole = (readings.c.at >= start) & (readings.c.at + readings.c.seconds <= end)
        partial = select(readings.c.at, readings.c.seconds, readings.c.joules).where(
            *within,
            ~whole,
            readings.c.at + readings.c.seconds > start,
            readings.c.joules.is_not(None),
        )
        with self._database.read() as connection:
            total = connection.scalar(select(func.sum(readings.c.joules)).where(*within, whole))
            parts = [
                joules * (min(at + seconds, end) - max(at, start)) / seconds
                for at, seconds, joules in connection.execute(partial)
            ]
        return None if total is None and not parts else float((total or 0) + sum(parts))

    def thin(self, device_id: int, now: float) -> bool:
        """Merge one piece, to hold the write lock briefly. Returns whether there was one."""
        own = readings.c.device_id == device_id
        for age, step in THINNING:
            limit = int(now - age) // step * step
            fine = own, readings.c.seconds < step, readings.c.at < limit
            with self._database.read() as connection:
                oldest = connection.scalar(select(func.min(readings.c.at)).where(*fine))
            if oldest is not None:
                start = oldest // step * step
                piece = (
                    own,
                    readings.c.at >= start,
                    readings.c.at < min(start + _ROWS_AT_ONCE * step, limit),
                )
                with self._database.write() as connection:
                    rows = [
                        row._asdict() | {"seconds": max(step, row.seconds)}
                        for row in connection.execute(_merged(step, *piece))
                    ]
                    connection.execute(delete(readings).where(*piece))
                    connection.execute(insert(readings), rows)
                return True
        return False


def register_device(connection: Connection, host: str, key: str, card: Mapping[str, Any]) -> int:
    new = upsert(connection, devices).values(host=host, key=key, card=dict(card))
    new = new.on_conflict_do_update(index_elements=["host", "key"], set_={"card": dict(card)})
    return int(connection.execute(new.returning(devices.c.id)).scalar_one())


def _spike_of(level: str) -> ColumnElement[Any]:
    extreme = func.min if level.endswith("megahertz") else func.max
    return extreme(func.coalesce(*readings.c[SPIKES[level], level])).label(SPIKES[level])


def _merged(step: int, *conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    start = (readings.c.at - readings.c.at % step).label("at")
    # SQLite cannot OR a column, but it can take each bit's largest.
    bits = (func.max(readings.c.throttle.bitwise_and(1 << bit)) for bit in range(_THROTTLE_BITS))
    columns = (
        *(func.avg(readings.c[name]).label(name) for name in LEVELS),
        *map(_spike_of, LEVELS),
        func.sum(readings.c.joules).label("joules"),
        functools.reduce(operator.add, bits).label("throttle"),
        func.max(readings.c.seconds).label("seconds"),
    )
    query = select(readings.c.device_id, start, *columns).where(*conditions)
    return query.group_by(readings.c.device_id, start).order_by(readings.c.device_id, start)
