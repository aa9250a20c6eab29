"""The simulator's inner loop, compiled by Numba.

It runs one program on many inputs in lockstep. Scratch and memory have a column for each input, so
a slot is dispatched once and its arithmetic becomes a SIMD loop over the columns. All compiled code
is in this one file because Numba's cache only notices changes to the file that it came from.
"""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from verification.tasks.vliw.isa import OPERATIONS, SLOT_LIMITS, VLEN, WORD_MASK, Effect

Words = NDArray[np.uint32]
Function = TypeVar("Function")

_EFFECTS = np.array([*(each.effect for each in OPERATIONS), Effect.INVALID], np.int64)
_LANES = np.array([*(each.lanes for each in OPERATIONS), 1], np.int64)
_MOST_WRITES = VLEN * sum(limit for engine, limit in SLOT_LIMITS.items() if engine != "debug")


def _compiled(**options: Any) -> Callable[[Function], Function]:
    # NumPy's error model leaves out the test for a zero divisor, which would stop vectorization.
    return cast("Callable[[Function], Function]", njit(error_model="numpy", **options))


class Ending(IntEnum):
    STILL_RUNNING = 0
    FINISHED = auto()
    PAUSED = auto()
    OUT_OF_CYCLES = auto()
    DIVERGED = auto()
    """The inputs disagree on a jump, so they cannot go on in lockstep."""
    INVALID_SLOT = auto()
    BAD_SCRATCH_ADDRESS = auto()
    BAD_MEMORY_ADDRESS = auto()
    BAD_JUMP = auto()
    ZERO_DIVISOR = auto()
    MISMATCH = auto()


class Register(IntEnum):
    """What a run reads from, and leaves in, its array of registers."""

    PC = 0
    CYCLES = auto()
    TRACED = auto()
    # Where the last bundle was, and what went wrong in it.
    BUNDLE = auto()
    ROW = auto()
    INPUT = auto()
    CULPRIT = auto()


class Stop(IntEnum):
    """What a journey says of a slot that was executed."""

    CYCLE = 0
    BUNDLE = auto()
    ROW = auto()
    ADDRESS = auto()
    """The address of a load or a store, for the first input."""


@_compiled(cache=True, nogil=True)
def run(
    rows: NDArray[np.int32],
    spans: NDArray[np.int64],
    costly: NDArray[np.bool_],
    idle_run: NDArray[np.int64],
    scratch: Words,
    memory: Words,
    registers: NDArray[np.int64],
    executed: NDArray[np.int64],
    written: NDArray[np.bool_],
    trace: Words,
    max_cycles: int,
    max_steps: int,
    pausing: bool,
    core_id: int,
    journey: NDArray[np.int32] | None = None,
) -> int:
    """Run up to `max_steps` bundles, counting `executed` operations and marking `written` words.

    As far as it has room, `journey` gets a row for each slot: see `Stop`.
    """
    size, width = scratch.shape
    length = len(costly)
    # Writes are held until the bundle ends, grouped by the address as written (-1 is not 1535).
    held = np.empty((_MOST_WRITES + 1, width), np.uint32)
    held_address = np.empty(_MOST_WRITES, np.int64)
    place_of = np.full(2 * size, -1, np.int64)
    stored = np.empty((_MOST_WRITES, width), np.uint32)
    stored_address = np.empty((_MOST_WRITES, width), np.int64)
    stored_by = np.empty(_MOST_WRITES, np.int64)

    stops = 0
    pc, steps, ending = registers[Register.PC.value], 0, Ending.STILL_RUNNING.value
    while steps < max_steps and ending == Ending.STILL_RUNNING:
        if pc >= length:
            ending = Ending.FINISHED.value
            break
        if pc < -length:
            return _fault(registers, Ending.BAD_JUMP, -1, 0, pc)
        bundle = pc + length if pc < 0 else pc
        if idle_run[bundle]:
            # Skipped in one go, so that a loop around free bundles still runs out of cycles.
            hop = min(idle_run[bundle], max_steps - steps)
            pc, steps = pc + hop, steps + hop
            continue
        registers[Register.BUNDLE.value] = bundle
        if costly[bundle] and registers[Register.CYCLES.value] >= max_cycles:
            return Ending.OUT_OF_CYCLES.value
        pc, steps = pc + 1, steps + 1

        holding = storing = 0
        bad_write_row = bad_write_address = -1
        for row in range(spans[bundle, 0], spans[bundle, 1]):
            code = rows[row, 0]
            executed[code] += 1
            effect = _EFFECTS[code]
            first, a, b, c = rows[row, 2], rows[row, 3], rows[row, 4], rows[row, 5]
            if effect == Effect.LOAD:  # Only load_offset has a third operand; else it is zero.
                first, a = first + b, a + b
            if journey is not None and stops < len(journey):
                pointer = a if effect == Effect.LOAD else first
                journey[stops, Stop.CYCLE.value] = registers[Register.CYCLES.value]
                journey[stops, Stop.BUNDLE.value] = bundle
                journey[stops, Stop.ROW.value] = row
                journey[stops, Stop.ADDRESS.value] = scratch[pointer % size, 0]
                stops += 1

            if effect <= Effect.LOAD:
                for lane in range(_LANES[code]):
                    dest = first + lane
                    if not -size <= dest < size:
                        place = _MOST_WRITES
                        if bad_write_row < 0:  # Reported last, after any other fault.
                            bad_write_row, bad_write_address = row, dest
                    elif place_of[dest + size] >= 0:
                        place = place_of[dest + size]
                    else:
                        place = place_of[dest + size] = holding
                        held_address[holding] = dest
                        holding += 1
                    fault, column, culprit = _compute(
                        effect, a, b, c, lane, core_id, scratch, memory, held, np.uint64(place)
                    )
                    if fault:
                        return _fault(registers, fault, row, column, culprit)

            elif effect == Effect.STORE:
                for lane in range(_LANES[code]):
                    for address in (first, a + lane):
                        if not -size <= address < size:
                            return _fault(registers, Ending.BAD_SCRATCH_ADDRESS, row, 0, address)
                    for column in range(width):
                        stored_address[storing, column] = scratch[first, column] + lane
                        stored[storing, column] = scratch[a + lane, column]
                    stored_by[storing] = row
                    storing += 1

            elif effect == Effect.INVALID:
                return _fault(registers, Ending.INVALID_SLOT, row, 0, 0)
            elif effect == Effect.HALT:
                ending = Ending.FINISHED.value
            elif effect == Effect.PAUSE:
                ending = Ending.PAUSED.value if pausing else ending
            elif effect == Effect.JUMP:
                pc = first
            elif not -size <= first < size:
                return _fault(registers, Ending.BAD_SCRATCH_ADDRESS, row, 0, first)
            elif effect == Effect.TRACE:
                if registers[Register.TRACED.value] < len(trace):
                    trace[registers[Register.TRACED.value]] = scratch[first, 0]
                    registers[Register.TRACED.value] += 1
            elif effect == Effect.COMPARE:
                if scratch[first, 0] != a & WORD_MASK:
                    return _fault(registers, Ending.MISMATCH, row, 0, scratch[first, 0])
            else:
                target = _jump_target(effect, pc, a, scratch[first, 0])
                for column in range(1, width):
                    if _jump_target(effect, pc, a, scratch[first, column]) != target:
                        return Ending.DIVERGED.value
                pc = target

        if bad_write_row >= 0:
            return _fault(
                registers, Ending.BAD_SCRATCH_ADDRESS, bad_write_row, 0, bad_write_address
            )
        for place in range(holding):
            place_of[held_address[place] + size] = -1
            word = _word(held_address[place], size)
            written[word] = True
            for column in range(width):
                scratch[word, column] = held[place, column]
        for place in range(storing):
            for column in range(width):
                address = stored_address[place, column]
                if address >= len(memory):
                    by = stored_by[place]
                    return _fault(registers, Ending.BAD_MEMORY_ADDRESS, by, column, address)
                memory[address, column] = stored[place, column]
        registers[Register.CYCLES.value] += costly[bundle]

    registers[Register.PC.value] = pc
    return ending


@_compiled(inline="always")
def _compute(
    effect: int,
    a: int,
    b: int,
    c: int,
    lane: int,
    core_id: int,
    scratch: Words,
    memory: Words,
    held: Words,
    place: np.uint64,
) -> tuple[int, int, int]:
    """One lane's result for every input, into `held[place]`. Returns (fault, input, culprit)."""
    size, width = scratch.shape
    bad_scratch = Ending.BAD_SCRATCH_ADDRESS.value
    if effect == Effect.CONSTANT or effect == Effect.CORE_ID:
        for i in range(width):
            held[place, i] = a if effect == Effect.CONSTANT else core_id
        return 0, 0, 0

    if effect != Effect.BROADCAST and effect != Effect.LOAD:
        a += lane
    if not -size <= a < size:
        return bad_scratch, 0, a
    x = _word(a, size)

    if effect == Effect.BROADCAST or effect == Effect.ADD_IMMEDIATE:
        for i in range(width):
            held[place, i] = scratch[x, i] + b  # A broadcast's b is zero.
    elif effect == Effect.LOAD:
        for i in range(width):
            address = scratch[x, i] + lane
            if address >= len(memory):
                return Ending.BAD_MEMORY_ADDRESS.value, i, address
            held[place, i] = memory[np.uint64(address), i]
    elif effect == Effect.SELECT:
        b, c = b + lane, c + lane
        if not (-size <= b < size and -size <= c < size):
            for i in range(width):  # Only the chosen side is read, so only it can fault.
                chosen = b if scratch[x, i] else c
                if not -size <= chosen < size:
                    return bad_scratch, i, chosen
            b = c = b if -size <= b < size else c
        y, z = _word(b, size), _word(c, size)
        for i in range(width):
            when_true, when_false = scratch[y, i], scratch[z, i]
            held[place, i] = when_true if scratch[x, i] else when_false
    elif not -size <= b + lane < size:
        return bad_scratch, 0, b + lane
    elif effect == Effect.MULTIPLY_ADD:
        if not -size <= c + lane < size:
            return bad_scratch, 0, c + lane
        y, z = _word(b + lane, size), _word(c + lane, size)
        for i in range(width):
            held[place, i] = scratch[x, i] * scratch[y, i] + scratch[z, i]
    else:
        y = _word(b + lane, size)
        if effect >= Effect.DIVIDE:
            for i in range(width):
                if scratch[y, i] == 0:
                    return Ending.ZERO_DIVISOR.value, i, 0
        _binary(effect, scratch, x, y, held, place)
    return 0, 0, 0


@_compiled(inline="always")
def _binary(
    effect: int, scratch: Words, x: np.uint64, y: np.uint64, held: Words, place: np.uint64
) -> None:
    # A loop for each operation, so that each is vectorized. Storing to `held` wraps to 32 bits.
    width = scratch.shape[1]
    if effect == Effect.ADD:
        for i in range(width):
            held[place, i] = scratch[x, i] + scratch[y, i]
    elif effect == Effect.SUBTRACT:
        for i in range(width):
            held[place, i] = scratch[x, i] - scratch[y, i]
    elif effect == Effect.MULTIPLY:
        for i in range(width):
            held[place, i] = scratch[x, i] * scratch[y, i]
    elif effect == Effect.XOR:
        for i in range(width):
            held[place, i] = scratch[x, i] ^ scratch[y, i]
    elif effect == Effect.AND:
        for i in range(width):
            held[place, i] = scratch[x, i] & scratch[y, i]
    elif effect == Effect.OR:
        for i in range(width):
            held[place, i] = scratch[x, i] | scratch[y, i]
    elif effect == Effect.SHIFT_LEFT:
        for i in range(width):
            held[place, i] = scratch[x, i] << scratch[y, i] if scratch[y, i] < 32 else 0
    elif effect == Effect.SHIFT_RIGHT:
        for i in range(width):
            held[place, i] = scratch[x, i] >> scratch[y, i] if scratch[y, i] < 32 else 0
    elif effect == Effect.LESS:
        for i in range(width):
            held[place, i] = scratch[x, i] < scratch[y, i]
    elif effect == Effect.EQUAL:
        for i in range(width):
            held[place, i] = scratch[x, i] == scratch[y, i]
    elif effect == Effect.DIVIDE:
        for i in range(width):
            held[place, i] = scratch[x, i] // scratch[y, i]
    elif effect == Effect.DIVIDE_UP:
        for i in range(width):
            held[place, i] = -(-np.int64(scratch[x, i]) // np.int64(scratch[y, i]))
    else:
        for i in range(width):
            held[place, i] = scratch[x, i] % scratch[y, i]


@_compiled()
def _jump_target(effect: int, pc: int, literal: int, word: int) -> int:
    if effect == Effect.JUMP_INDIRECT:
        return int(word)
    if word == 0:
        return pc
    return pc + literal if effect == Effect.JUMP_IF_RELATIVE else literal


@_compiled()
def _word(address: int, size: int) -> np.uint64:
    """Negative scratch addresses count from the end. Unsigned, so Numba does not check again."""
    return np.uint64(address + size if address < 0 else address)


@_compiled()
def _fault(registers: NDArray[np.int64], ending: int, row: int, column: int, culprit: int) -> int:
    registers[Register.ROW.value] = row
    registers[Register.INPUT.value] = column
    registers[Register.CULPRIT.value] = culprit
    return ending + 0  # A plain integer, also when given a member of Ending.
