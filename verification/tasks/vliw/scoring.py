"""The task's reward and cycle limits. They are set for the scored shape and scale to others."""

from dataclasses import dataclass
from enum import Enum

from verification.tasks.vliw.shape import SCORED_SHAPE, Shape

TARGET_CYCLES = 1363


class Progress(Enum):
    """How far a candidate that is not correct came, and the reward for that."""

    NOTHING = 0.0
    PARSES = 0.02
    DEFINES_BUILDER = 0.07
    EXECUTES = 0.17


@dataclass(frozen=True)
class Scoring:
    shape: Shape

    @property
    def implausible_cycles(self) -> int:
        return self._scaled(100)

    @property
    def slowest_cycles(self) -> int:
        return self._scaled(200_000)

    @property
    def stop_cycles(self) -> int:
        return self._scaled(250_000)

    def reward(self, cycles: int) -> float:
        return 1 + 3000 * self.shape.baseline_cycles / SCORED_SHAPE.baseline_cycles / cycles

    def _scaled(self, cycles: int) -> int:
        return cycles * self.shape.baseline_cycles // SCORED_SHAPE.baseline_cycles
