"""The `Machine` that solution files use in their own tests, on top of the compiled simulator."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from verification.tasks.vliw.isa import ENGINES, SCRATCH_SIZE, SLOT_LIMITS, Bundle, Program

if TYPE_CHECKING:
    from verification.tasks.vliw.simulator import Lockstep

BASE_ADDR_TID = 100000

# Compiled code cannot be interrupted, so it comes back this often for Ctrl-C.
_STEPS_AT_ONCE = 2**16
_EXCEPTIONS: dict[str, type[Exception]] = {
    "slot_limit": AssertionError,
    "bad_engine": KeyError,
    "bad_op": NotImplementedError,
    "division_by_zero": ZeroDivisionError,
    "out_of_range": IndexError,
    "debug_mismatch": AssertionError,
    "debug_key_missing": KeyError,
}


class CoreState(Enum):
    RUNNING = 1
    PAUSED = 2
    STOPPED = 3


@dataclass
class Core:
    id: int
    scratch: list[int]
    trace_buf: list[int]
    pc: int = 0
    state: CoreState = CoreState.RUNNING


@dataclass
class DebugInfo:
    scratch_map: dict[int, tuple[str, int]] = field(default_factory=dict)
    """The name and length of each range of scratch, by its address. Only used for display."""


class Machine:
    def __init__(
        self,
        mem_dump: Sequence[int],
        program: Program,
        debug_info: DebugInfo,
        n_cores: int = 1,
        scratch_size: int = SCRATCH_SIZE,
        trace: bool = False,
        value_trace: dict[Hashable, int] | None = None,
    ) -> None:
        self.mem = list(mem_dump)
        self.program = program
        self.debug_info = debug_info
        self.value_trace = {} if value_trace is None else value_trace
        self.cores = [Core(number, [0] * scratch_size, []) for number in range(n_cores)]
        self.cycle = 0
        self.enable_pause = True
        self.enable_debug = True
        self.prints = False
        self._trace = _ChromeTrace(self) if trace else None

    def run(self) -> None:
        """Run until every core has paused or stopped."""
        # Imported here: most builders import this module and never run a machine.
        import numpy as np

        from verification.tasks.vliw.core import Register
        from verification.tasks.vliw.decode import decode
        from verification.tasks.vliw.simulator import Lockstep

        code = decode(self.program, self.value_trace if self.enable_debug else None)
        memory = np.array(self.mem, np.uint32).reshape(-1, 1)
        states = [Lockstep(code, memory, len(core.scratch)) for core in self.cores]
        for core, state in zip(self.cores, states, strict=True):
            state.scratch[:, 0] = core.scratch
            state.registers[Register.PC] = core.pc
            state.trace = core.trace_buf
            if core.state is CoreState.PAUSED:
                core.state = CoreState.RUNNING
        try:
            self._run_cores(states)
        finally:
            self.mem[:] = memory[:, 0].tolist()
            for core, state in zip(self.cores, states, strict=True):
                core.scratch[:] = state.scratch[:, 0].tolist()
            if self._trace:
                self._trace.write()

    def _run_cores(self, states: list["Lockstep"]) -> None:
        stepwise = len(self.cores) > 1 or self.prints or self._trace is not None
        while running := [core for core in self.cores if core.state is CoreState.RUNNING]:
            spent = 0
            try:
                for core in running:
                    state = states[core.id]
                    before = state.cycles
                    try:
                        self._advance(core, state, 1 if stepwise else _STEPS_AT_ONCE)
                    finally:
                        spent = max(spent, state.cycles - before)
            finally:
                self.cycle += spent  # The cycles before a fault count too.

    def _advance(self, core: Core, state: "Lockstep", steps: int) -> None:
        from verification.tasks.vliw.core import Ending, Register
        from verification.tasks.vliw.simulator import MachineFaultError

        has_bundle = -len(self.program) <= core.pc < len(self.program)
        bundle = self.program[core.pc] if has_bundle else {}
        if self.prints and bundle:
            print(f"cycle {self.cycle}, core {core.id}, bundle {core.pc}: {dict(bundle)}")
        try:
            ending = state.run(max_steps=steps, pausing=self.enable_pause, core_id=core.id)
        except MachineFaultError as fault:
            raise _exception_type(fault.kind, self.program[fault.bundle])(str(fault)) from fault
        if self._trace:
            self._trace.record(core, bundle, state.scratch[:, 0])
        core.pc = int(state.registers[Register.PC])
        if ending != Ending.STILL_RUNNING:
            core.state = CoreState.PAUSED if ending == Ending.PAUSED else CoreState.STOPPED


def _exception_type(fault: str, bundle: Bundle) -> type[Exception]:
    """What the original machine raises, which solution files may catch."""
    if fault == "bad_op" and any(len(slot) != 4 for slot in bundle.get("alu", ())):
        return TypeError
    return _EXCEPTIONS[fault]


class _ChromeTrace:
    """`trace.json`: a row for each slot and each named range of scratch, one time unit a cycle."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        slots = [(engine, place) for engine in ENGINES for place in range(SLOT_LIMITS[engine])]
        self._slot_rows = {slot: row for row, slot in enumerate(slots)}
        self._ranges = machine.debug_info.scratch_map
        self._shown: dict[tuple[int, int], list[int]] = {}
        titles = {row: f"{engine}-{place}" for (engine, place), row in self._slot_rows.items()}
        titles |= {BASE_ADDR_TID + start: name for start, (name, _) in self._ranges.items()}
        self._events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": core.id, "tid": row, "args": {"name": title}}
            for core in machine.cores
            for row, title in titles.items()
        ]

    def record(self, core: Core, bundle: Bundle, scratch: Any) -> None:
        for engine in ENGINES:
            for place, slot in enumerate(bundle.get(engine, ())):
                self._add(core, self._slot_rows[engine, place], slot[0], slot=str(slot))
        for start, (_, length) in self._ranges.items():
            words = scratch[start : start + length].tolist()
            if words != self._shown.get((core.id, start), [0] * length):
                self._shown[core.id, start] = words
                self._add(core, BASE_ADDR_TID + start, ", ".join(map(str, words)))

    def write(self) -> None:
        Path("trace.json").write_text(json.dumps(self._events))

    def _add(self, core: Core, row: int, name: str, **details: str) -> None:
        span = {"ph": "X", "ts": self._machine.cycle, "dur": 1, "pid": core.id, "tid": row}
        self._events.append(span | {"name": name, "args": details})
