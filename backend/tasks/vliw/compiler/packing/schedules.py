"""A dataflow graph of slots, and its schedules: making one, fitting scratch, and its bundles."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backend.tasks.vliw.compiler.ops import Op
from backend.tasks.vliw.compiler.packing import core
from backend.tasks.vliw.compiler.packing.core import Graph, Ints, Kind, Lists, Timing
from verification.tasks.vliw.isa import BINARY_EFFECTS, ENGINES, SLOT_LIMITS, VLEN, Program, Slot

Priorities = NDArray[np.floating] | Ints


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


class Schedules:
    def __init__(self, dataflow: Dataflow, *, offload: bool) -> None:
        self._tasks = tasks = dataflow.tasks
        self._zeroed = list(dataflow.zeroed)
        earlier = _lists([task.after for task in tasks])
        later = _inverse(earlier, len(tasks))
        blocks = _lists([{place.block for place in task.places} for task in tasks])
        widths = np.array(dataflow.widths, np.int32)
        self._touchers = _inverse(blocks, len(widths))
        kinds = np.array([_kind(task, offload) for task in tasks], np.int32)
        touches = np.diff(self._touchers.starts)
        self._ahead = Graph(kinds, earlier, later, blocks, widths, touches)
        self._back = self._ahead._replace(earlier=later, later=earlier)
        self._results = np.flatnonzero(np.diff(later.starts) == 0)
        self._writers = np.flatnonzero([task.engine != "store" for task in tasks])
        written = [tasks[each].places[0].block for each in self._writers.tolist()]
        self._written = np.array(written, np.int32)

    def __len__(self) -> int:
        return len(self._tasks)

    @property
    def least_cycles(self) -> float:
        """Roughly: what the busiest engine needs."""
        counts = Counter(task.engine for task in self._tasks)
        return max(count / SLOT_LIMITS[engine] for engine, count in counts.items())

    def staggered(self, spread: float) -> Priorities:
        """Latest starts, if the results are to come in order, over `spread` cycles."""
        deadlines = np.zeros(len(self))
        deadlines[self._results] = np.linspace(0, spread, len(self._results))
        return core.latest_starts(self._ahead.later, deadlines)

    def forward(self, priorities: Priorities, window: int, room: int) -> Timing:
        return core.fill_cycles(self._ahead, _order(priorities), window, room)

    def backward(self, priorities: Priorities, window: int, room: int) -> Ints:
        """Each task's cycle, up to 0, when all are as late as they can be."""
        return -core.fill_cycles(self._back, _order(-priorities), window, room).cycles

    def addresses(self, timing: Timing) -> Ints | None:
        """None if scratch is too small. A word can be written in the cycle of its last read."""
        starts, tasks = self._touchers
        births = np.minimum.reduceat(timing.cycles[tasks], starts[:-1])
        ends = timing.cycles + timing.lengths - 1
        deaths = np.maximum.reduceat(ends[tasks], starts[:-1])
        np.maximum.at(deaths, self._written, ends[self._writers] + 1)  # Even if nobody reads it.
        births[self._zeroed] = -1
        addresses = core.allocate(births, deaths, self._ahead.widths)
        return None if (addresses < 0).any() else addresses

    def program(self, timing: Timing, addresses: Ints) -> Program:
        bundles: list[dict[str, list[Slot]]] = [{} for _ in range(length_of(timing))]
        bases = addresses.tolist()
        for task, cycle, moved in zip(
            self._tasks, timing.cycles.tolist(), timing.moved.tolist(), strict=True
        ):
            operands = [bases[block] + offset for block, offset in task.places]
            for delay, engine, slot in _slots(task, operands, moved):
                bundles[cycle + delay].setdefault(engine, []).append(slot)
        return bundles


def length_of(timing: Timing) -> int:
    return int((timing.cycles + timing.lengths).max())


def _slots(task: Task, operands: list[int], moved: int) -> Iterable[tuple[int, str, Slot]]:
    if not moved:
        yield 0, task.engine, (task.name, *operands, *task.literals)
    elif task.name == "const":
        yield 0, "flow", ("add_imm", *operands, core.ZERO_WORD, *task.literals)
    else:
        for lane in range(VLEN):
            yield lane >= moved, "alu", (task.name, *(each + lane for each in operands))


def _kind(task: Task, offload: bool) -> int:
    if offload and task.name == "const":
        return Kind.LOAD_OR_FLOW
    if offload and task.engine == "valu" and task.name in BINARY_EFFECTS:
        result, *sources = task.places
        # Over two cycles, one lane could overwrite what another has yet to read.
        if all(source.block != result.block for source in sources):
            return Kind.VALU_OR_LANES
    return ENGINES.index(task.engine)


def _order(priorities: Priorities) -> Ints:
    return np.argsort(priorities, kind="stable").astype(np.int32)


def _lists(lists: Sequence[Iterable[int]]) -> Lists:
    rows = list(map(tuple, lists))
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return Lists(starts, np.fromiter(chain.from_iterable(rows), np.int32))


def _inverse(lists: Lists, count: int) -> Lists:
    owners = np.repeat(np.arange(len(lists.starts) - 1, dtype=np.int32), np.diff(lists.starts))
    sizes = np.bincount(lists.members, minlength=count)
    starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    return Lists(starts, owners[np.argsort(lists.members, kind="stable")])
