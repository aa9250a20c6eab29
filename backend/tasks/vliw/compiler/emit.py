"""Gives a finished timetable its scratch addresses, and writes it out as bundles."""

from collections import defaultdict

from backend.tasks.vliw.compiler.ir import CompileError
from backend.tasks.vliw.compiler.ops import Issue, Op, Timetable
from verification.tasks.vliw.isa import SCRATCH_SIZE, VLEN, Program, Slot


def emit(timetable: Timetable) -> Program:
    addresses = allocate(timetable)
    program = []
    for issues in timetable:
        bundle: dict[str, list[Slot]] = {}
        for issue in issues:
            bundle.setdefault(issue.engine, []).append(_slot(issue, addresses))
        program.append(bundle)
    return program


def _slot(issue: Issue, addresses: dict[Op, int]) -> Slot:
    op, _, lane = issue
    name, literals = op.spelling(lane)
    places = [addresses[source] + offset for source, offset in op.operands(lane)]
    result = (addresses[op] + (lane or 0),) if op.width else ()
    return name, *result, *places, *literals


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
