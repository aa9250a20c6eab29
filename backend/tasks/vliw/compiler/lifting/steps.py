"""A program's slots as steps: which words of scratch each one reads and writes."""

from collections.abc import Iterator
from typing import NamedTuple

from backend.tasks.vliw.compiler.ir import CompileError
from verification.tasks.vliw.decode import decode
from verification.tasks.vliw.isa import (
    OPERATIONS,
    SCRATCH_SIZE,
    WORD_MASK,
    Effect,
    Operation,
    Program,
)

_JUMPS = (Effect.JUMP, Effect.JUMP_IF, Effect.JUMP_IF_RELATIVE, Effect.JUMP_INDIRECT)
_WITHOUT_RESULT = (Effect.HALT, Effect.PAUSE, Effect.TRACE)
_BY_NAME = {(each.engine, each.name): each for each in OPERATIONS}


class NotLiftableError(CompileError):
    """Says why, as the end of a sentence about the program."""


class Step(NamedTuple):
    operation: Operation
    written: range
    read: tuple[range, ...]
    literals: tuple[int, ...]


def bundles_of_steps(program: Program) -> list[list[Step]]:
    """One for each cycle, up to any `halt`. Pauses, traces and debug slots are left out."""
    code = decode(program)
    rows, known, bundles = code.rows.tolist(), dict[int, list[Step]](), []
    for number in code.costly.nonzero()[0].tolist():
        first, end = code.spans[number].tolist()
        if defect := next(filter(None, map(code.defects.get, range(first, end))), None):
            raise NotLiftableError(f"has a bad slot in bundle {number}: {defect.reason}")
        effects = [OPERATIONS[row[0]].effect for row in rows[first:end]]
        if any(effect in _JUMPS for effect in effects):
            raise NotLiftableError(f"has jumps, the first in bundle {number}")
        if effects and first not in known:
            # A load sees memory as it was before a store in the same bundle.
            steps = _steps(rows[first:end], number)
            known[first] = sorted(steps, key=lambda step: step.operation.engine == "store")
        bundles.append(known[first] if effects else [])
        if Effect.HALT in effects:
            break
    return bundles


def _steps(rows: list[list[int]], bundle: int) -> Iterator[Step]:
    for code, _, *numbers in rows:
        operation = OPERATIONS[code]
        if operation.effect in _WITHOUT_RESULT:
            continue
        if operation.name == "load_offset":
            dest, pointer, offset, _ = numbers
            operation, numbers = _BY_NAME["load", "load"], [dest + offset, pointer + offset]
        elif operation.name == "coreid":
            operation, numbers = _BY_NAME["load", "const"], [numbers[0], 0]
        written, read, literals = range(0), [], []
        for name, number in zip(operation.operands.split(), numbers, strict=False):
            if name == "value":
                literals.append(number & WORD_MASK)
            elif name == "dest":
                written = _words(number, operation.lanes, bundle)
            else:
                is_scalar = name == "pointer" or operation.effect is Effect.BROADCAST
                read.append(_words(number, 1 if is_scalar else operation.lanes, bundle))
        yield Step(operation, written, tuple(read), tuple(literals))


def _words(address: int, count: int, bundle: int) -> range:
    if not 0 <= address <= SCRATCH_SIZE - count:
        raise NotLiftableError(f"has the scratch address {address} in bundle {bundle}")
    return range(address, address + count)
