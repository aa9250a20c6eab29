"""Devices and their readings. A figure that is missing is NULL, and never becomes a zero."""

import functools
import operator
from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Select, delete, func, insert, select, update

from storage.clock import Now
from storage.database import Database
from storage.records import Device
from storage.schema import LEVELS, devices, readings

Reading = Mapping[str, float | None]

# Past each age in seconds, a row stands for so many.
THINNING = ((6 * 3600, 30), (30 * 86_400, 900))

_NOTHING = dict.fromkeys((*LEVELS, "joules", "throttle"))
_THROTTLE_BITS = 12
_ROWS_AT_ONCE = 120


class Telemetry:
    def __init__(self, database: Database) -> None:
        self._database = database

    def now(self) -> float:
        with self._database.read() as connection:
            return float(connection.execute(select(Now())).scalar_one())

    def register(self, host: str, key: str, card: Mapping[str, Any]) -> int:
        change = update(devices).filter_by(host=host, key=key).values(card=dict(card))
        new = insert(devices).values(host=host, key=key, card=dict(card))
        with self._database.write() as connection:
            known = connection.scalar(change.returning(devices.c.id))
            return int(known or connection.execute(new.returning(devices.c.id)).scalar_one())

    def add(self, at: int, by_device: Mapping[int, Reading]) -> None:
        rows = [
            {**_NOTHING, **each, "device_id": number, "at": at, "seconds": 1}
            for number, each in by_device.items()
        ]
        with self._database.write() as connection:
            connection.execute(insert(readings), rows)

    def devices(self) -> list[Device]:
        last = select(func.max(readings.c.at)).where(readings.c.device_id == devices.c.id)
        query = select(devices, last.scalar_subquery().label("read_at")).order_by(devices.c.id)
        with self._database.read() as connection:
            return [Device(**row._asdict()) for row in connection.execute(query)]

    def series(self, device_ids: Collection[int], since: float, step: int) -> list[dict[str, Any]]:
        """One row for each device and `step` seconds that have any reading."""
        query = _merged(step, readings.c.device_id.in_(device_ids), readings.c.at >= int(since))
        with self._database.read() as connection:
            return [row._asdict() for row in connection.execute(query)]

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


def _merged(step: int, *conditions: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    start = (readings.c.at - readings.c.at % step).label("at")
    # SQLite cannot OR a column, but it can take each bit's largest.
    bits = (func.max(readings.c.throttle.bitwise_and(1 << bit)) for bit in range(_THROTTLE_BITS))
    columns = (
        *(func.avg(readings.c[name]).label(name) for name in LEVELS),
        func.sum(readings.c.joules).label("joules"),
        functools.reduce(operator.add, bits).label("throttle"),
        func.max(readings.c.seconds).label("seconds"),
    )
    query = select(readings.c.device_id, start, *columns).where(*conditions)
    return query.group_by(readings.c.device_id, start).order_by(readings.c.device_id, start)
