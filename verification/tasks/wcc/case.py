"""One call of a candidate: its graph, and how the device is to run it."""

from dataclasses import dataclass
from enum import StrEnum, auto

from verification.cuda.call import Schedule
from verification.tasks.wcc.graph import Graph

LARGEST_SAMPLE = 2000


class HostWorkProbe(StrEnum):
    """A candidate that is still right under one of these does its work on the host."""

    NO_KERNELS = auto()
    """Launches do nothing."""
    NO_INPUT = auto()
    """Past a small allowance, only zeros reach the device."""
    NO_UPLOADS = auto()
    """The same, with no allowance."""


@dataclass(frozen=True)
class Case:
    graph: Graph
    family: str
    """The row of the report that it counts in."""
    name: str
    schedule: Schedule = Schedule.LOCKSTEP
    seed: int = 0
    """The seed of the schedule's choices."""
    called_before: Graph | None = None
    """What the same process is given first."""
    large: bool = False
    """If it outruns its budget it is unchecked, and no timeout."""
    counts: bool = False
    profiler: str = ""
    """Its settings, if it is to watch."""
    is_ranked: bool = False
    """Its counts are then taken from a replay, where that can be done."""
    timed: bool = False
    probe: HostWorkProbe | None = None
    budget: int | None = None

    @property
    def instruction_budget(self) -> int:
        """The budget lets a path take a round over every vertex for each vertex, many times."""
        vertices, entries = self.graph.vertices, len(self.graph.col_idx)
        usual = 200_000_000 + 500_000 * min(vertices, LARGEST_SAMPLE) + 2000 * (vertices + entries)
        return self.budget or usual
