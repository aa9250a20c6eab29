"""Machine operations before they have a cycle or a place in scratch."""

from collections.abc import Sequence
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
    picks: tuple[tuple["Pick", ...], ...] = ()
    """For each of its slots, the operands, unless they are simply its sources, lane for lane."""

    def operands(self, lane: int | None) -> tuple["Pick", ...]:
        if self.picks:
            return self.picks[lane or 0]
        return tuple(Pick(source, lane or 0) for source in self.sources)

    def spelling(self, lane: int | None) -> tuple[str, tuple[int, ...]]:
        """The machine's name for one of its slots, and that slot's literals."""
        if self.name in ("const", "iota"):
            return "const", (self.constant + (lane or 0),)
        return "load" if self.name == "gather" else self.name, ()


class Pick(NamedTuple):
    """A word of an operation's result, or the first of a vector."""

    op: Op
    lane: int = 0


def picking(engine: str, name: str, picks: Sequence[Sequence[Pick]], width: int, group: int) -> Op:
    """An operation with a slot for each list of operands."""
    sources = [pick.op for operands in picks for pick in operands]
    sources = list(dict.fromkeys(sources)) if picks[1:] else sources
    exact = tuple(map(tuple, picks)) if picks[1:] or any(x.lane for x in picks[0]) else ()
    return Op(engine, name, tuple(sources), width, group, slots=len(picks), picks=exact)


class Issue(NamedTuple):
    """One slot of a bundle: a whole operation, or a single lane of one."""

    op: Op
    engine: str
    lane: int | None


Timetable = list[list[Issue]]
