"""One call of a candidate: its graph, and how the device is to run it."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum

from verification.tasks.wcc.graph import Graph

LARGEST_SAMPLE = 2000


class Schedule(StrEnum):
    """In the order of call.h."""

    ONE_BY_ONE = "one by one"
    LOCKSTEP = "lockstep"
    RANDOM = "random"


class Blindfold(IntEnum):
    SIGHTED = 0
    NO_KERNELS = 1
    NO_INPUT = 2
    NO_UPLOADS = 3
    """To call.h it is `NO_INPUT`, with no allowance."""


@dataclass(frozen=True)
class Case:
    graph: Graph
    family: str
    """The row of the report that it counts in."""
    name: str
    schedule: Schedule = Schedule.LOCKSTEP
    seed: int = 0
    """Of the schedule's choices."""
    called_before: Graph | None = None
    """What the same process is given first."""
    large: bool = False
    """If it outruns its budget it is unchecked, and no timeout."""
    counts: bool = False
    timed: bool = False
    blindfold: Blindfold = Blindfold.SIGHTED
    budget: int | None = None

    @property
    def instruction_budget(self) -> int:
        """Enough for a round of every vertex for each vertex of a path, many times over."""
        vertices, entries = self.graph.vertices, len(self.graph.col_idx)
        usual = 200_000_000 + 500_000 * min(vertices, LARGEST_SAMPLE) + 2000 * (vertices + entries)
        return self.budget or usual
