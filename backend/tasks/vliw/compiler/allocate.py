"""Scratch allocation for a finished timetable: a place is reused once its last reader has read."""

from collections import defaultdict

from backend.tasks.vliw.compiler.ir import CompileError
from backend.tasks.vliw.compiler.ops import Op, Timetable
from verification.tasks.vliw.isa import SCRATCH_SIZE, VLEN


def allocate(timetable: Timetable) -> dict[Op, int]:
    """Each result's address. Vectors come first and scalars after them, so nothing fragments."""
    last_use: dict[Op, int] = {}
    for cycle, bundle in enumerate(timetable):
        for op, _, _ in bundle:
            last_use[op] = cycle + 1  # Even an unread result needs a place to land.
            for source in op.sources:
                last_use[source] = cycle
    dying = defaultdict(list)
    for op, cycle in last_use.items():
        if op.width:
            dying[cycle].append(op)

    places: dict[Op, int] = {}
    free: dict[int, list[int]] = {1: [], VLEN: []}
    taken = {1: 0, VLEN: 0}
    for cycle, bundle in enumerate(timetable):
        # A bundle reads before it writes, so a place can change hands within it.
        for op in dying.get(cycle, ()):
            free[op.width].append(places[op])
        for op, _, _ in bundle:
            if op.width and op not in places:
                if not free[op.width]:
                    free[op.width].append(taken[op.width])
                    taken[op.width] += op.width
                places[op] = free[op.width].pop()

    if (needed := sum(taken.values())) > SCRATCH_SIZE:
        raise CompileError(f"it needs {needed:,} words of scratch, and there are {SCRATCH_SIZE:,}")
    return {op: place + (taken[VLEN] if op.width == 1 else 0) for op, place in places.items()}
