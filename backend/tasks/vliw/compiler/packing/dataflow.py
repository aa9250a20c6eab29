"""Slots with neither a cycle nor addresses yet, of a compiled program or a lifted one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from backend.tasks.vliw.compiler.ops import Op


class Place(NamedTuple):
    """A word of a block: of a stretch of scratch that can lie anywhere, but only as a whole."""

    block: int
    offset: int


class Task(NamedTuple):
    engine: str
    name: str
    places: tuple[Place, ...]
    """Its scratch operands, in the slot's order."""
    literals: tuple[int, ...]
    after: tuple[int, ...]
    """The tasks that must be done in an earlier cycle. All of them come before it in the list."""


@dataclass(frozen=True)
class Dataflow:
    tasks: Sequence[Task]
    widths: Sequence[int]
    """The number of words in each block."""
    zeroed: frozenset[int] = frozenset()
    """Blocks that count on the zeros which scratch starts with."""


def dataflow_of(ops: Sequence[Op]) -> Dataflow:
    tasks: list[Task] = []
    blocks = {op: block for block, op in enumerate(op for op in ops if op.width)}
    slots: dict[Op, range] = {}
    for op in ops:
        slots[op] = range(len(tasks), len(tasks) + op.slots)
        waits = [task for earlier in op.after for task in slots[earlier]]
        reads_vectors = op.engine == "valu" or op.name in ("vselect", "vstore")
        for lane in range(op.slots):
            operands = op.operands(lane)
            after = list(waits)
            for source, offset in operands:
                writers = slots[source]
                after += writers if reads_vectors or source.slots == 1 else [writers[offset]]
            places = [Place(blocks[op], lane)] if op.width else []
            places += (Place(blocks[source], offset) for source, offset in operands)
            name, literals = op.spelling(lane)
            tasks.append(Task(op.engine, name, tuple(places), literals, tuple(set(after))))
    return Dataflow(tasks, [op.width for op in blocks])
