"""The scheduler's and the allocator's inner loops, compiled by Numba."""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import NamedTuple, TypeVar, cast

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from verification.tasks.vliw.isa import ENGINES, SCRATCH_SIZE, SLOT_LIMITS, VLEN

Ints = NDArray[np.int32]
Function = TypeVar("Function")

ZERO_WORD = SCRATCH_SIZE - 1
"""It is never written, so `add_imm` can make a constant from it."""
_LIMITS = np.array([SLOT_LIMITS[engine] for engine in ENGINES], np.int32)
_lowest_bit = cast("Callable[[np.uint64], int]", trailing_zeros)


class Kind(IntEnum):
    """Where a task can run. The first five are the engines."""

    ALU = 0
    VALU = auto()
    LOAD = auto()
    STORE = auto()
    FLOW = auto()
    VALU_OR_LANES = auto()
    LOAD_OR_FLOW = auto()


class Lists(NamedTuple):
    """A list for each task, end to end."""

    starts: Ints
    members: Ints


class Graph(NamedTuple):
    """Seen in one direction of time."""

    kinds: Ints
    earlier: Lists
    later: Lists
    blocks: Lists
    """Those that a task reads or writes. One is live from its first touch to its last."""
    widths: Ints
    touches: Ints


class Timing(NamedTuple):
    cycles: Ints
    moved: Ints
    """For a task on another engine than its own, the lanes that are done in its first cycle."""
    lengths: Ints
    """2 for a task whose lanes reach into the next cycle, and otherwise 1."""


def _compiled(function: Function) -> Function:
    return cast("Callable[[Function], Function]", njit(cache=True, nogil=True))(function)


def _inlined(function: Function) -> Function:
    return cast("Callable[[Function], Function]", njit(inline="always"))(function)


@_compiled
def fill_cycles(graph: Graph, order: Ints, window: int, room: int) -> Timing:
    """List scheduling. A task is tried only if it is within `window` places of the most urgent.

    None may raise the live words above `room`, unless nothing else can be done.
    """
    count = len(order)
    ranks = np.empty(count, np.int32)
    ranks[order] = np.arange(count)
    blockers = graph.earlier.starts[1:] - graph.earlier.starts[:-1]
    ready = np.zeros(count // 64 + 1, np.uint64)
    for task in np.flatnonzero(blockers == 0):
        _flip(ready, ranks[task])
    timing = Timing(np.zeros(count, np.int32), np.zeros(count, np.int32), np.ones(count, np.int32))
    touches_left = graph.touches.copy()
    issued = np.empty(_LIMITS.sum() + 1, np.int32)
    free = _LIMITS.copy()
    done = cycle = live = first_word = 0
    straggler, stuck = -1, False
    while done < count:
        free[:] = _LIMITS
        taken, movable = 0, -1
        if straggler >= 0:
            free[Kind.ALU.value] -= VLEN - timing.moved[straggler]
            issued[0], taken = straggler, 1
        while first_word < len(ready) - 1 and not ready[first_word]:
            first_word += 1
        for word in range(first_word, min(len(ready), first_word + window // 64 + 2)):
            bits = ready[word]
            while bits:
                rank = word * 64 + int(np.int64(_lowest_bit(bits)))
                bits &= bits - np.uint64(1)
                task = order[rank]
                kind = graph.kinds[task]
                engine = _engine_for(kind, free, movable >= 0)
                if engine < 0:
                    continue
                growth = _growth(graph, touches_left, task)
                if growth > 0 and live + growth > room and not stuck:
                    continue
                live, stuck = live + growth, False
                for place in range(graph.blocks.starts[task], graph.blocks.starts[task + 1]):
                    touches_left[graph.blocks.members[place]] -= 1
                if engine == Kind.ALU and kind != Kind.ALU:
                    # An operation that has no scalar form takes the slot of one that has.
                    split = task if kind == Kind.VALU_OR_LANES else movable
                    timing.moved[split] = min(VLEN, free[engine])
                    timing.lengths[split] = 1 + (free[engine] < VLEN)
                    free[engine] -= timing.moved[split]
                    movable = movable if split == task else -1
                else:
                    free[engine] -= 1
                    timing.moved[task] = kind == Kind.LOAD_OR_FLOW and engine == Kind.FLOW
                    movable = task if kind == Kind.VALU_OR_LANES else movable
                _flip(ready, rank)
                timing.cycles[task] = cycle
                issued[taken], taken = task, taken + 1

        straggler = -1
        for task in issued[:taken]:
            if timing.cycles[task] + timing.lengths[task] > cycle + 1:
                straggler = task
                continue
            done += 1
            for place in range(graph.later.starts[task], graph.later.starts[task + 1]):
                follower = graph.later.members[place]
                blockers[follower] -= 1
                if not blockers[follower]:
                    _flip(ready, ranks[follower])
                    first_word = min(first_word, ranks[follower] // 64)
        stuck = not taken
        cycle += not stuck
    return timing


@_inlined
def _engine_for(kind: int, free: Ints, can_make_room: bool) -> int:
    """-1 if it has to wait."""
    if kind == Kind.LOAD_OR_FLOW:
        engine = Kind.LOAD.value if free[Kind.LOAD.value] else Kind.FLOW.value
    elif kind == Kind.VALU_OR_LANES or (kind == Kind.VALU and can_make_room):
        engine = Kind.VALU.value if free[Kind.VALU.value] else Kind.ALU.value
    else:
        engine = kind
    return engine if free[engine] else -1


@_inlined
def _growth(graph: Graph, touches_left: Ints, task: int) -> int:
    words = 0
    for place in range(graph.blocks.starts[task], graph.blocks.starts[task + 1]):
        block = graph.blocks.members[place]
        words += graph.widths[block] * (touches_left[block] == graph.touches[block])
        words -= graph.widths[block] * (touches_left[block] == 1)
    return words


@_inlined
def _flip(bits: NDArray[np.uint64], place: int) -> None:
    bits[place // 64] ^= np.uint64(1) << np.uint64(place % 64)


@_compiled
def latest_starts(later: Lists, deadlines: NDArray[np.float64]) -> NDArray[np.float64]:
    """`deadlines` counts only for the tasks that nothing waits for."""
    starts = deadlines.copy()
    for task in range(len(starts) - 1, -1, -1):
        followers = later.members[later.starts[task] : later.starts[task + 1]]
        if len(followers):
            starts[task] = starts[followers].min() - 1
    return starts


@_compiled
def allocate(births: Ints, deaths: Ints, widths: Ints) -> Ints:
    """An address for each block, or -1 for the first that does not fit.

    Scalars fill scratch from the top and the others from the bottom, so little of it fragments.
    """
    addresses = np.zeros(len(widths), np.int32)
    free_from = np.full(ZERO_WORD, -1, np.int32)
    for block in np.argsort(births, kind="mergesort"):
        width, birth = widths[block], births[block]
        address, step = (ZERO_WORD - 1, -1) if width == 1 else (0, VLEN)
        while 0 <= address <= ZERO_WORD - width:
            word = address
            while word < address + width and free_from[word] <= birth:
                word += 1
            if word == address + width:
                break
            address += step
        else:
            addresses[block] = -1
            break
        addresses[block] = address
        free_from[address : address + width] = deaths[block]
    return addresses
