"""Writes a timetable out as bundles."""

from backend.compiler.allocate import allocate
from backend.compiler.ops import Issue, Op, Timetable
from verification.vliw.isa import Program, Slot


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
    operands = [addresses[each] for each in ((op, *op.sources) if op.width else op.sources)]
    if lane is None:
        return (op.name, *operands, op.constant) if op.name == "const" else (op.name, *operands)
    operands = [address + lane for address in operands]
    if op.name == "iota":
        return "const", *operands, lane
    return "load" if op.name == "gather" else op.name, *operands
