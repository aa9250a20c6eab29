"""KernelBench's measure over a set of problems."""

from collections.abc import Sequence
from typing import NamedTuple

THRESHOLDS = (0, 0.5, 0.8, 1, 1.5, 2)


class Standing(NamedTuple):
    """A problem's best result."""

    correct: bool
    speedup: float | None
    """None if it was not timed, which counts only at p = 0."""
    is_evaluated: bool = True
    """If not, it counts among all problems, and so may make fast_p too low."""


def fast_p(standings: Sequence[Standing], p: float) -> float:
    """The share of all problems that are correct with a speedup above p."""
    passing = (each.correct and (p == 0 or (each.speedup or 0) > p) for each in standings)
    return sum(passing) / len(standings) if standings else 0
