"""Turns a program into flat arrays, once, for the compiled simulator to run on many inputs.

The machine checks nothing ahead of time, so an invalid slot becomes a row that faults when reached.
"""

import operator
import reprlib
import struct
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verification.tasks.vliw.isa import OPERATIONS, SLOT_LIMITS, VLEN, WORD_MASK, Program, Slot

ValueTrace = Mapping[Hashable, int]

# A row is six 32-bit numbers: the index into OPERATIONS, the slot's position, and four operands.
ROW_WIDTH = 6
INVALID = len(OPERATIONS)
_COMPARE = INVALID - 1
_ROW = struct.Struct(f"={ROW_WIDTH}i")
# Any address or target beyond this is as far out of range as this one.
_FAR = 2**30


def _packer(operand_count: int) -> Any:
    """Packing checks the count, type and size of the operands in one quick call."""
    return struct.Struct(f"={2 + operand_count}i{4 * (4 - operand_count)}x").pack


_FORMS = {
    engine: {
        each.name: (code, _packer(len(each.operands.split())))
        for code, each in enumerate(OPERATIONS)
        if each.engine == engine
    }
    for engine in SLOT_LIMITS
}


class Defect(NamedTuple):
    kind: str
    engine: str
    position: int | None
    reason: str


@dataclass(frozen=True)
class Decoded:
    program: Program
    rows: NDArray[np.int32]
    spans: NDArray[np.int64]
    """For each bundle, its first row and the one after its last."""
    costly: NDArray[np.bool_]
    idle_run: NDArray[np.int64]
    """How many bundles from this one on do nothing and cost nothing."""
    defects: Mapping[int, Defect]
    """Why each invalid row is invalid."""


def decode(program: Program, value_trace: ValueTrace | None = None) -> Decoded:
    """Debug slots are checked against `value_trace`; without one they are not looked at."""
    # An unrolled program often holds the same few bundles over and over. Each is encoded once.
    identities = np.fromiter(map(id, program), np.uint64, len(program))
    _, first_places, kinds = np.unique(identities, return_index=True, return_inverse=True)
    encoder = _Encoder()
    rows = encoder.rows
    bounds, costs = [0], []
    for place in first_places.tolist():
        costs.append(False)
        for engine, slots in program[place].items():
            if engine != "debug":
                costs[-1] = True
                encoder.add_engine(engine, slots)
            elif value_trace is not None:
                encoder.add_comparisons(slots, value_trace)
        bounds.append(len(rows) // _ROW.size)

    spans = np.array([bounds[:-1], bounds[1:]], np.int64).T[kinds]
    costly = np.array(costs, np.bool_)[kinds]
    indices = np.arange(len(program))
    busy = np.append(indices[costly | (spans[:, 0] < spans[:, 1])], len(program))
    idle_run = busy[np.searchsorted(busy, indices)] - indices
    table = np.frombuffer(rows, np.int32).reshape(-1, ROW_WIDTH)
    return Decoded(program, table, np.ascontiguousarray(spans), costly, idle_run, encoder.defects)


class _Encoder:
    def __init__(self) -> None:
        self.rows = bytearray()
        self.defects: dict[int, Defect] = {}

    def add_engine(self, engine: str, slots: Sequence[Slot]) -> None:
        forms = _FORMS.get(engine)
        if forms is None:
            reason = f"there is no such engine; there are {', '.join(SLOT_LIMITS)}"
            self._add_defect("bad_engine", engine, None, reason)
        elif not isinstance(slots, list | tuple):
            self._add_defect("bad_op", engine, None, "an engine's slots must be a list")
        elif len(slots) > SLOT_LIMITS[engine]:
            reason = f"{len(slots)} slots, where the engine has {SLOT_LIMITS[engine]}"
            self._add_defect("slot_limit", engine, None, reason)
        else:
            for position, slot in enumerate(slots):
                try:
                    code, pack = forms[slot[0]]
                    self.rows += pack(code, position, *slot[1:])
                except (LookupError, TypeError, struct.error):
                    self._add_unusual(engine, position, slot)

    def add_comparisons(self, slots: Sequence[Slot], value_trace: ValueTrace) -> None:
        for position, slot in enumerate(slots):
            if slot[0] not in ("compare", "vcompare"):
                continue
            keys = list(slot[2]) if slot[0] == "vcompare" else [slot[2]]
            if missing := [key for key in keys if key not in value_trace]:
                reason = f"the value trace has no key {missing[0]!r}"
                self._add_defect("debug_key_missing", "debug", position, reason)
            elif slot[0] == "vcompare" and len(keys) != VLEN:
                self._add_defect("debug_mismatch", "debug", position, f"it needs {VLEN} keys")
            else:
                for lane, key in enumerate(keys):
                    operands = _clamp(slot[1] + lane), _as_signed(value_trace[key])
                    self.rows += _ROW.pack(_COMPARE, position, *operands, 0, 0)

    def _add_unusual(self, engine: str, position: int, slot: Any) -> None:
        """A slot that is wrong, or has an operand too wide for a row."""
        if reason := _why_invalid(engine, slot):
            self._add_defect("bad_op", engine, position, reason)
            return
        code, pack = _FORMS[engine][slot[0]]
        operands = [operator.index(operand) for operand in slot[1:]]
        if slot[0] == "load_offset":
            dest, pointer, offset = operands
            operands = [dest + offset, pointer + offset, 0]
        narrowed = [
            _as_signed(operand) if name == "value" else _clamp(operand)
            for name, operand in zip(OPERATIONS[code].operands.split(), operands, strict=True)
        ]
        self.rows += pack(code, position, *narrowed)

    def _add_defect(self, kind: str, engine: str, position: int | None, reason: str) -> None:
        self.defects[len(self.rows) // _ROW.size] = Defect(kind, engine, position, reason)
        self.rows += _ROW.pack(INVALID, 0, 0, 0, 0, 0)


def _why_invalid(engine: str, slot: Any) -> str | None:
    if not isinstance(slot, list | tuple) or not slot or not isinstance(slot[0], str):
        return "a slot must be a sequence: an operation's name, then its operands"
    name, *operands = slot
    if name not in _FORMS[engine]:
        homes = " and ".join(each.engine for each in OPERATIONS if each.name == name)
        hint = f"it belongs to {homes}" if homes else f"it has {' '.join(_FORMS[engine])}"
        return f"{engine} has no operation {reprlib.repr(name)}; {hint}"
    names = OPERATIONS[_FORMS[engine][name][0]].operands.split()
    if len(operands) != len(names):
        return f"{name} takes {len(names)} operands ({', '.join(names)}), not {len(operands)}"
    if not all(hasattr(operand, "__index__") for operand in operands):
        return "operands must be integers"
    return None


def _clamp(number: int) -> int:
    return max(-_FAR, min(_FAR, number))


def _as_signed(word: int) -> int:
    return ((word + 2**31) & WORD_MASK) - 2**31
