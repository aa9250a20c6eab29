"""Measured times with their 95% intervals, and what may be concluded from them."""

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

_TAIL = 0.025
MARGIN = 1.05
"""A smaller speedup than this earns nothing."""
CORRECT_REWARD, BASELINE_REWARDS = 1.0, (2.0, 3.0)
"""For a correct kernel, and for beating the first and the second baseline."""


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
        """The low end is the other's lowest time over our highest, and the high end the reverse."""
        return Estimate(other.median / self.median, other.low / self.high, other.high / self.low)


@dataclass(frozen=True)
class Timing:
    """A candidate's time for one call beside its baselines', in microseconds."""

    call: Estimate
    baselines: Mapping[str, Estimate]
    speedups: Mapping[str, Estimate]
    """Over each baseline."""

    @property
    def beaten(self) -> list[bool]:
        """For each baseline, whether the speedup's whole interval clears the margin."""
        return [speedup.low > MARGIN for speedup in self.speedups.values()]

    @property
    def metrics(self) -> dict[str, Any]:
        return {
            "call_microseconds": self.call.median,
            "call_interval": [self.call.low, self.call.high],
            "baselines": [
                {"name": name, "microseconds": asdict(time), "speedup": asdict(self.speedups[name])}
                for name, time in self.baselines.items()
            ],
        }

    def describe_speedups(self) -> str:
        return " and ".join(
            f"{gain.median:.2f}× over {name} ({gain.low:.2f} to {gain.high:.2f})"
            for name, gain in self.speedups.items()
        )


def bandwidth_floor(moved_bytes: int, bytes_per_second: float | None) -> float:
    """The microseconds that memory needs just to move so much; 0 if its speed is not known."""
    return 1e6 * moved_bytes / bytes_per_second if bytes_per_second else 0


def baseline_row(name: str, device: str | None, result: Estimate | str) -> dict[str, Any]:
    """One baseline of `kernelforge baselines`: its time, or the reason why it has none."""
    time, reason = (None, result) if isinstance(result, str) else (asdict(result), None)
    return {"name": name, "device": device, "microseconds": time, "reason": reason}
