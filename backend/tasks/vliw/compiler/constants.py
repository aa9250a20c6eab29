"""Counts up to the addresses of neighbouring vectors, in place of loading each as a constant."""

from backend.tasks.vliw.compiler.ops import SHARED, Op
from verification.tasks.vliw.isa import VLEN

# Each sum waits for the one before, so every so often a constant is loaded after all.
_LONGEST_CHAIN = 16


def derive_constants(ops: list[Op]) -> list[Op]:
    """A `const` takes one of 2 `load` slots, and an addition one of 12 `alu` slots."""
    step = Op("load", "const", (), 1, SHARED, VLEN)
    known: dict[int, tuple[Op, int]] = {}
    for op in (each for each in ops if each.name == "const"):
        before, chain = known.get(op.constant - VLEN, (None, _LONGEST_CHAIN))
        # What the first cycles wait for, such as a shift count, is small and comes at once.
        if before and chain < _LONGEST_CHAIN and op.constant > 4 * VLEN:
            op.engine, op.name, op.sources = "alu", "+", (before, step)
            known[op.constant] = op, chain + 1
        else:
            known[op.constant] = op, 1
    return [step, *ops] if any(chain > 1 for _, chain in known.values()) else ops
