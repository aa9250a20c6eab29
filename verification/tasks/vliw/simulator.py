"""Runs a decoded program on a batch of memory images, and explains its faults."""

import reprlib
from dataclasses import dataclass

import numpy as np

from verification.tasks.vliw import core
from verification.tasks.vliw.core import Ending, Register, Stop, Words
from verification.tasks.vliw.decode import Decoded, Defect
from verification.tasks.vliw.isa import ENGINES, OPERATIONS, SCRATCH_SIZE, WORD_MASK

UNLIMITED = 2**62


class MachineFaultError(Exception):
    def __init__(self, kind: str, message: str, bundle: int, column: int) -> None:
        super().__init__(message)
        self.kind = kind
        self.bundle = bundle
        self.column = column
        """Which input of the batch met the fault."""


@dataclass(frozen=True)
class Usage:
    """What one run took."""

    cycles: int
    slots: dict[str, int]
    scratch_words: int


class Lockstep:
    """One core's state for each input of a batch. `memory` has a column for each input."""

    def __init__(self, code: Decoded, memory: Words, scratch_size: int = SCRATCH_SIZE) -> None:
        self.code = code
        self.memory = memory
        self.scratch: Words = np.zeros((scratch_size, memory.shape[1]), np.uint32)
        self.registers = np.zeros(len(Register), np.int64)
        self.trace: list[int] = []
        self.journey = np.zeros((0, len(Stop)), np.int32)
        """Give it rows before a run to have them filled."""
        self._executed = np.zeros(len(OPERATIONS) + 1, np.int64)
        self._written = np.zeros(scratch_size, np.bool_)

    def run(
        self,
        *,
        max_cycles: int = UNLIMITED,
        max_steps: int = UNLIMITED,
        pausing: bool = False,
        core_id: int = 0,
    ) -> Ending:
        """Go on from where the last call ended. Only a bounded run keeps its trace buffer."""
        code = self.code
        trace = np.empty(0 if max_steps == UNLIMITED else max_steps, np.uint32)
        self.registers[Register.TRACED] = 0
        program = code.rows, code.spans, code.costly, code.idle_run
        state = self.scratch, self.memory, self.registers
        records = self._executed, self._written, trace
        orders = max_cycles, max_steps, pausing, core_id, self.journey
        ending = Ending(core.run(*(*program, *state, *records, *orders)))
        self.trace += trace[: self.registers[Register.TRACED]].tolist()
        if ending == Ending.OUT_OF_CYCLES or ending >= Ending.INVALID_SLOT:
            raise self._explain(ending)
        return ending

    @property
    def cycles(self) -> int:
        return int(self.registers[Register.CYCLES])

    def usage(self) -> Usage:
        slots = dict.fromkeys(ENGINES, 0)
        for operation, count in zip(OPERATIONS, self._executed.tolist(), strict=False):
            if operation.engine in slots:
                slots[operation.engine] += count
        return Usage(self.cycles, slots, int(self._written.sum()))

    def _explain(self, ending: Ending) -> MachineFaultError:
        bundle, row, column, culprit = self.registers[Register.BUNDLE :].tolist()
        where = f"bundle {bundle}"
        if ending == Ending.OUT_OF_CYCLES:
            message = f"stopped after {self.cycles:,} cycles, still running at {where}"
            return MachineFaultError("out_of_cycles", message, bundle, 0)
        if ending == Ending.BAD_JUMP:
            message = f"{where}: it jumps to {culprit}, which is outside the program"
            return MachineFaultError("out_of_range", message, bundle, 0)

        defect = self.code.defects.get(row) or self._defect(ending, row, culprit)
        if defect.position is None:
            where += f", engine {reprlib.repr(defect.engine)}"
        else:
            slot = self.code.program[bundle][defect.engine][defect.position]
            where += f", {defect.engine} slot {defect.position} {reprlib.repr(slot)}"
        return MachineFaultError(defect.kind, f"{where}: {defect.reason}", bundle, column)

    def _defect(self, ending: Ending, row: int, culprit: int) -> Defect:
        code, position, _, expected, *_ = self.code.rows[row].tolist()
        outside = "{} address {} is outside its {:,} words".format
        kind, reason = {
            Ending.BAD_SCRATCH_ADDRESS: (
                "out_of_range",
                outside("scratch", culprit, len(self.scratch)),
            ),
            Ending.BAD_MEMORY_ADDRESS: (
                "out_of_range",
                outside("memory", culprit, len(self.memory)),
            ),
            Ending.ZERO_DIVISOR: ("division_by_zero", "division by zero"),
            Ending.MISMATCH: ("debug_mismatch", f"expected {expected & WORD_MASK}, got {culprit}"),
        }[ending]
        return Defect(kind, OPERATIONS[code].engine, position, reason)


def simulate(code: Decoded, images: Words, max_cycles: int) -> tuple[Words, list[Usage]]:
    """Run each column of `images` to its end. Returns the final memories and each run's usage."""
    together = Lockstep(code, images.copy())
    if together.run(max_cycles=max_cycles) != Ending.DIVERGED:
        return together.memory, [together.usage()] * images.shape[1]

    usages = []
    for column in range(images.shape[1]):
        alone = Lockstep(code, images[:, column : column + 1].copy())
        try:
            alone.run(max_cycles=max_cycles)
        except MachineFaultError as fault:
            fault.column = column
            raise
        together.memory[:, column] = alone.memory[:, 0]
        usages.append(alone.usage())
    return together.memory, usages
