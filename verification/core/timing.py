"""A median with its 95% interval, and what may be concluded from two of them."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

_TAIL = 0.025


@dataclass(frozen=True)
class Estimate:
    median: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: Iterable[float]) -> Self:
        """The interval is two of the samples, so it assumes nothing of their distribution."""
        ordered = sorted(samples)
        count, outside = len(ordered), 0
        while sum(math.comb(count, k) for k in range(outside + 2)) / 2**count <= _TAIL:
            outside += 1
        chosen = statistics.median(ordered), ordered[outside], ordered[-1 - outside]
        return cls(*(round(each, 3) for each in chosen))

    def speedup_over(self, other: "Estimate") -> "Estimate":
        """Of two times. Its ends pair each one's best with the other's worst."""
        return Estimate(other.median / self.median, other.low / self.high, other.high / self.low)
