"""Writes a timetable out as bundles."""

from backend.tasks.vliw.compiler.allocate import allocate
from backend.tasks.vliw.compiler.ops import Issue, Op, Timetable
from verification.tasks.vliw.isa import Program, Slot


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
