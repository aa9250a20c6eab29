"""Machine operations before they have a cycle or a place in scratch."""

from dataclasses import dataclass
from typing import NamedTuple

SHARED = -1


@dataclass(eq=False, slots=True)
class Op:
    """It stands for its own result. `gather` and `iota` take a slot for each of their lanes."""

    engine: str
    name: str
    sources: tuple["Op", ...]
    width: int
    """Words of scratch for the result: 0, 1 or a vector's."""
    group: int
    """The group of items that it works for, or `SHARED`."""
    constant: int = 0
    after: tuple["Op", ...] = ()
    """Memory accesses that must come first."""
    slots: int = 1


class Issue(NamedTuple):
    """One slot of a bundle: a whole operation, or a single lane of one."""

    op: Op
    engine: str
    lane: int | None


Timetable = list[list[Issue]]
