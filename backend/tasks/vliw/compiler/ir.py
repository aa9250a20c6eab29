"""The dataflow IR: straight-line work on 32-bit words, done once for each item of a batch.

Items are independent by construction: a region that is written is only ever accessed at the item's
own element. Every other region may be read anywhere.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from verification.tasks.vliw.isa import WORD_MASK


class CompileError(Exception):
    """This kernel cannot be compiled with this plan."""


class Range(NamedTuple):
    """Both ends are included."""

    low: int
    high: int


ANY_WORD = Range(0, WORD_MASK)


@dataclass(frozen=True)
class Region:
    """A stretch of memory, and the facts that are declared about it."""

    name: str
    start: int
    length: int
    bounds: Range = ANY_WORD
    """What any of its words may be when the kernel starts."""
    contents: Sequence[int] | None = field(default=None, hash=False)
    """Its words, if they are the same for every input."""
    writable: bool = False
    is_result: bool = False
    """Whether anybody looks at it when the kernel has ended."""
    expendable: bool = False
    """Whether the compiler may overwrite words of this read-only region once it has read them."""

    @property
    def addresses(self) -> range:
        return range(self.start, self.start + self.length)


class Entry(NamedTuple):
    """The word that an address holds when the kernel starts, xor a mask."""

    region: Region
    address: int
    mask: int


@dataclass(frozen=True)
class Table:
    """Memory that is filled once, at run time, before any item reads it."""

    region: Region
    entries: tuple[Entry, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """One operation and the word that it gives.

    `op` is one of the machine's 13 binary operations, or `const`, `item`, `multiply_add(a, b, c)`,
    `select(condition, a, b)`, `load(address)`, `store(address, word)` or `field(address, k)`, which
    is the word at address + k. The fields of one address share a `vload`.
    """

    op: str
    args: tuple["Node", ...] = ()
    constant: int | None = None
    region: Region | None = None


@dataclass(frozen=True)
class Kernel:
    items: int
    body: tuple[Node, ...]
    """Nodes are in program order, so every node follows its arguments."""
    regions: tuple[Region, ...] = ()
    """All that it was written with, also those that passes have since made idle."""
    tables: tuple[Table, ...] = ()


class Lanes(Enum):
    UNIFORM = auto()
    """The same for all items, so it is computed once."""
    CONSECUTIVE = auto()
    """One more for each item, so as an address it needs no gather."""
    VARYING = auto()


def classify(kernel: Kernel) -> dict[Node, Lanes]:
    lanes: dict[Node, Lanes] = {}
    for node in kernel.body:
        lanes[node] = lanes_of(node, lanes)
    return lanes


def lanes_of(node: Node, known: Mapping[Node, Lanes]) -> Lanes:
    match node.op, *(known[arg] for arg in node.args):
        case (
            ("item",)
            | ("+" | "-", Lanes.CONSECUTIVE, Lanes.UNIFORM)
            | ("+", Lanes.UNIFORM, Lanes.CONSECUTIVE)
        ):
            return Lanes.CONSECUTIVE
        case _, *args if all(arg is Lanes.UNIFORM for arg in args):
            return Lanes.UNIFORM
    return Lanes.VARYING
