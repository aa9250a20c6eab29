"""Runs a program once more, and follows each word from the slot that made it to its last reader."""

from collections.abc import Callable
from typing import cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from verification.tasks.vliw.core import Stop, Words
from verification.tasks.vliw.decode import Decoded
from verification.tasks.vliw.inspection import Inspection
from verification.tasks.vliw.isa import ENGINES, OPERATIONS, SCRATCH_SIZE, SLOT_LIMITS, VLEN, Effect
from verification.tasks.vliw.simulator import Lockstep, Usage

Ints = NDArray[np.int32]

_EFFECTS = np.array([each.effect for each in OPERATIONS], np.int32)
_LANES = np.array([each.lanes for each in OPERATIONS], np.int32)
_ENGINES = np.array([list(SLOT_LIMITS).index(each.engine) for each in OPERATIONS], np.int32)
_MOST_WRITES = VLEN * sum(SLOT_LIMITS[engine] for engine in ENGINES)
_NOT_READ = ("dest", "value", "offset", "target", "")
# For each operand: -1 if it is not read, and otherwise by how much it moves from lane to lane.
_STRIDES = np.array(
    [
        [
            -1 if name in _NOT_READ else name != "pointer" and each.effect is not Effect.BROADCAST
            for name in (*each.operands.split(), *[""] * 4)[:4]
        ]
        for each in OPERATIONS
    ],
    np.int32,
)


def inspect_run(code: Decoded, usage: Usage, image: Words, *, results: slice) -> Inspection:
    """`usage` is that of an earlier run on this one input."""
    run = Lockstep(code, image.copy())
    run.journey = journey = np.zeros((sum(usage.slots.values()), len(Stop)), np.int32)
    run.run(max_cycles=usage.cycles)
    cycles, engines = journey[:, Stop.CYCLE], _ENGINES[code.rows[journey[:, Stop.ROW], 0]]
    bundles = np.full(usage.cycles, -1, np.int32)
    bundles[cycles] = journey[:, Stop.BUNDLE]
    slots = np.bincount(cycles * len(ENGINES) + engines, minlength=usage.cycles * len(ENGINES))
    depths = np.zeros(SCRATCH_SIZE + len(image), np.int32)
    changes = np.zeros(usage.cycles + 1, np.int32)
    _follow(journey, code.rows, depths, changes)
    return Inspection(
        bundles,
        slots.reshape(-1, len(ENGINES)).astype(np.uint8),
        changes.cumsum()[:-1].astype(np.int16),
        int(depths[SCRATCH_SIZE:][results].max()),
    )


def _follow_words(journey: Ints, rows: Ints, depths: Ints, changes: Ints) -> None:
    """Fills in each word's chain length, and each cycle's change in live words."""
    live_until = np.zeros(SCRATCH_SIZE, np.int32)
    held, holding = np.empty((_MOST_WRITES, 2), np.int32), 0
    for stop in range(len(journey)):
        cycle, row = journey[stop, Stop.CYCLE.value], rows[journey[stop, Stop.ROW.value]]
        code, effect = row[0], _EFFECTS[row[0]]
        shift = row[4] if effect == Effect.LOAD else 0
        for lane in range(_LANES[code]):
            depth, in_memory = 0, SCRATCH_SIZE + journey[stop, Stop.ADDRESS.value] + lane
            for operand, stride in enumerate(_STRIDES[code]):
                if stride >= 0:
                    word = (row[2 + operand] + shift + stride * lane) % SCRATCH_SIZE
                    depth = max(depth, depths[word])
                    changes[live_until[word]] += 1
                    changes[cycle] -= 1
                    live_until[word] = cycle
            if effect == Effect.LOAD:
                depth = max(depth, depths[in_memory])
            if effect <= Effect.STORE:
                in_scratch = (row[2] + shift + lane) % SCRATCH_SIZE
                held[holding, 0] = in_memory if effect == Effect.STORE else in_scratch
                held[holding, 1] = depth + 1
                holding += 1
        if stop + 1 == len(journey) or journey[stop + 1, Stop.CYCLE.value] != cycle:
            for place in range(holding):
                depths[held[place, 0]] = held[place, 1]
                if held[place, 0] < SCRATCH_SIZE:
                    live_until[held[place, 0]] = cycle
            holding = 0


_follow = cast("Callable[[Ints, Ints, Ints, Ints], None]", njit(cache=True)(_follow_words))
