"""The workload's size and memory layout, and the reward and cycle limits that scale with it."""

import re
from dataclasses import dataclass
from enum import Enum

from verification.core.errors import InputError

# Each stage turns x into (x mix constant) combine (x shift count).
HASH_STAGES = (
    ("+", 0x7ED55D16, "+", "<<", 12),
    ("^", 0xC761C23C, "^", ">>", 19),
    ("+", 0x165667B1, "+", "<<", 5),
    ("+", 0xD3A2646C, "^", "<<", 9),
    ("+", 0xFD7046C5, "+", "<<", 3),
    ("^", 0xB55A4F09, "^", ">>", 16),
)
LARGEST_INPUT = 2**30 - 1
HEADER_WORDS = 7

MAX_HEIGHT = 20
MAX_STEPS = 65_536
TARGET_CYCLES = 1363


def header_words(rounds: int, nodes: int, batch: int, height: int) -> tuple[int, ...]:
    indices = HEADER_WORDS + nodes
    return rounds, nodes, batch, height, HEADER_WORDS, indices, indices + batch


@dataclass(frozen=True)
class Shape:
    height: int
    batch: int
    rounds: int

    def __post_init__(self) -> None:
        if not 0 <= self.height <= MAX_HEIGHT:
            raise InputError(f"shape {self}: the height must be from 0 to {MAX_HEIGHT}")
        if self.batch < 1 or self.rounds < 1:
            raise InputError(f"shape {self}: the batch and the rounds must be at least 1")
        if self.batch * self.rounds > MAX_STEPS:
            raise InputError(f"shape {self}: batch × rounds may be at most {MAX_STEPS:,}")

    @classmethod
    def parse(cls, text: str) -> "Shape":
        numbers = re.fullmatch(r"\s*,\s*".join([r"(-?[0-9]{1,9})"] * 3), text.strip())
        if not numbers:
            raise InputError(f"shape must be height,batch,rounds, such as 10,256,16, not {text!r}")
        return cls(*map(int, numbers.groups()))

    def __str__(self) -> str:
        return f"{self.height},{self.batch},{self.rounds}"

    @property
    def nodes(self) -> int:
        return (2 << self.height) - 1

    @property
    def header(self) -> tuple[int, ...]:
        return header_words(self.rounds, self.nodes, self.batch, self.height)

    @property
    def tree(self) -> slice:
        return slice(HEADER_WORDS, HEADER_WORDS + self.nodes)

    @property
    def indices(self) -> slice:
        return slice(self.tree.stop, self.tree.stop + self.batch)

    @property
    def values(self) -> slice:
        return slice(self.indices.stop, self.indices.stop + self.batch)

    def results(self, *, with_indices: bool) -> slice:
        return slice(self.indices.start, self.values.stop) if with_indices else self.values

    @property
    def memory_words(self) -> int:
        return HEADER_WORDS + self.nodes + 2 * self.batch

    @property
    def baseline_cycles(self) -> int:
        """The scalar kernel: 16 to set up, one for each distinct constant, and 36 for each step."""
        constants = {0, 1, 2, *range(self.batch)}
        constants.update(word for stage in HASH_STAGES for word in (stage[1], stage[4]))
        return 16 + len(constants) + 36 * self.rounds * self.batch


SCORED_SHAPE = Shape(10, 256, 16)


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
