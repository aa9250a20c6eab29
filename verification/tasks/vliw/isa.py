"""The machine's sizes and its table of operations."""

from collections.abc import Mapping, Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

VLEN = 8
SCRATCH_SIZE = 1536
WORD_MASK = 0xFFFFFFFF
SLOT_LIMITS = {"alu": 12, "valu": 6, "load": 2, "store": 2, "flow": 1, "debug": 64}
ENGINES = tuple(engine for engine in SLOT_LIMITS if engine != "debug")

Slot = Sequence[Any]
Bundle = Mapping[str, Sequence[Slot]]
Program = Sequence[Bundle]


class Effect(IntEnum):
    """What the simulator does for each lane of a slot."""

    # From two words of scratch to a third.
    ADD = 0
    SUBTRACT = auto()
    MULTIPLY = auto()
    XOR = auto()
    AND = auto()
    OR = auto()
    SHIFT_LEFT = auto()
    SHIFT_RIGHT = auto()
    LESS = auto()
    EQUAL = auto()
    DIVIDE = auto()
    DIVIDE_UP = auto()
    REMAINDER = auto()
    # The others that write scratch.
    MULTIPLY_ADD = auto()
    BROADCAST = auto()
    SELECT = auto()
    ADD_IMMEDIATE = auto()
    CONSTANT = auto()
    CORE_ID = auto()
    LOAD = auto()
    # Those that do not.
    STORE = auto()
    JUMP = auto()
    JUMP_IF = auto()
    JUMP_IF_RELATIVE = auto()
    JUMP_INDIRECT = auto()
    HALT = auto()
    PAUSE = auto()
    TRACE = auto()
    COMPARE = auto()
    INVALID = auto()


class Operation(NamedTuple):
    engine: str
    name: str
    operands: str
    """Their names. `value`, `offset` and `target` are literals; the rest are scratch addresses."""
    effect: Effect
    lanes: int = 1


BINARY_EFFECTS = {
    "+": Effect.ADD,
    "-": Effect.SUBTRACT,
    "*": Effect.MULTIPLY,
    "//": Effect.DIVIDE,
    "cdiv": Effect.DIVIDE_UP,
    "%": Effect.REMAINDER,
    "^": Effect.XOR,
    "&": Effect.AND,
    "|": Effect.OR,
    "<<": Effect.SHIFT_LEFT,
    ">>": Effect.SHIFT_RIGHT,
    "<": Effect.LESS,
    "==": Effect.EQUAL,
}

OPERATIONS = (
    *(Operation("alu", name, "dest a b", effect) for name, effect in BINARY_EFFECTS.items()),
    *(Operation("valu", name, "dest a b", effect, VLEN) for name, effect in BINARY_EFFECTS.items()),
    Operation("valu", "vbroadcast", "dest a", Effect.BROADCAST, VLEN),
    Operation("valu", "multiply_add", "dest a b c", Effect.MULTIPLY_ADD, VLEN),
    Operation("load", "const", "dest value", Effect.CONSTANT),
    Operation("load", "load", "dest pointer", Effect.LOAD),
    Operation("load", "load_offset", "dest pointer offset", Effect.LOAD),
    Operation("load", "vload", "dest pointer", Effect.LOAD, VLEN),
    Operation("store", "store", "pointer a", Effect.STORE),
    Operation("store", "vstore", "pointer a", Effect.STORE, VLEN),
    Operation("flow", "select", "dest condition a b", Effect.SELECT),
    Operation("flow", "vselect", "dest condition a b", Effect.SELECT, VLEN),
    Operation("flow", "add_imm", "dest a value", Effect.ADD_IMMEDIATE),
    Operation("flow", "jump", "target", Effect.JUMP),
    Operation("flow", "cond_jump", "condition target", Effect.JUMP_IF),
    Operation("flow", "cond_jump_rel", "condition offset", Effect.JUMP_IF_RELATIVE),
    Operation("flow", "jump_indirect", "a", Effect.JUMP_INDIRECT),
    Operation("flow", "halt", "", Effect.HALT),
    Operation("flow", "pause", "", Effect.PAUSE),
    Operation("flow", "trace_write", "a", Effect.TRACE),
    Operation("flow", "coreid", "dest", Effect.CORE_ID),
    Operation("debug", "compare", "a key", Effect.COMPARE),
)


def arithmetic(name: str, x: int, y: int) -> int:
    """One of the 13 binary operations on two words."""
    match name:
        case "+":
            result = x + y
        case "-":
            result = x - y
        case "*":
            result = x * y
        case "//":
            result = x // y
        case "cdiv":
            result = (x + y - 1) // y
        case "%":
            result = x % y
        case "^":
            result = x ^ y
        case "&":
            result = x & y
        case "|":
            result = x | y
        case "<<":
            result = x << min(y, 32)
        case ">>":
            result = x >> y
        case "<":
            result = int(x < y)
        case "==":
            result = int(x == y)
        case _:
            raise ValueError(f"{name!r} is not a binary operation")
    return result & WORD_MASK
