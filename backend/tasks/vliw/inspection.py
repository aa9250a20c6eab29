"""A stored `vliw` candidate's run, cycle by cycle. Reading it executes nothing."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from backend.tasks.kit import ReadArtifact
from storage.errors import StoreError
from verification.core.errors import InputError
from verification.core.task import RejectedError
from verification.tasks.vliw.build import parse_program
from verification.tasks.vliw.inspection import INSPECTION_ARTIFACT, Inspection
from verification.tasks.vliw.isa import ENGINES, SLOT_LIMITS
from verification.tasks.vliw.task import PROGRAM_ARTIFACT

_LONGEST_SLOT = 80
_TRACKS = [(engine, position) for engine in ENGINES for position in range(SLOT_LIMITS[engine])]


class InspectedRun:
    def __init__(self, read: ReadArtifact) -> None:
        """Raises `InputError` if the candidate has no inspection."""
        self._read = read
        try:
            self.inspection = Inspection.from_bytes(read(INSPECTION_ARTIFACT))
        except StoreError as error:
            raise InputError(str(error)) from None
        except ValueError as error:
            raise InputError(f"its {INSPECTION_ARTIFACT} is damaged: {error}") from None
        if not self.inspection.cycles:
            raise InputError("its program took no cycles")
        self.metrics = {"cycles": self.inspection.cycles, **self.inspection.metrics()}

    def slots_at(self, cycle: int, engine: str) -> list[str]:
        number = int(self.inspection.bundles[cycle])
        bundle = self._program[number] if 0 <= number < len(self._program) else None
        slots = bundle.get(engine) if isinstance(bundle, dict) else None
        if not isinstance(slots, list):
            return []
        spelled = (" ".join(map(str, x)) if isinstance(x, list) else "" for x in slots)
        return [text[:_LONGEST_SLOT] for text in spelled][: SLOT_LIMITS[engine]]

    def perfetto_trace(self) -> bytes:
        """The run in Chrome's trace event format. A microsecond stands for a cycle."""
        return json.dumps({"traceEvents": list(self._events())}, separators=(",", ":")).encode()

    def _events(self) -> Iterator[dict[str, Any]]:
        yield {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "VLIW core"}}
        threads = {track: number for number, track in enumerate(_TRACKS, start=2)}
        for (engine, position), thread in threads.items():
            about = {"ph": "M", "pid": 1, "tid": thread}
            yield about | {"name": "thread_name", "args": {"name": f"{engine} {position}"}}
            yield about | {"name": "thread_sort_index", "args": {"sort_index": thread}}
        bundles, last = self.inspection.bundles.tolist(), None
        for cycle, column in zip(
            *(x.tolist() for x in self.inspection.slots.nonzero()), strict=True
        ):
            for position, slot in enumerate(self.slots_at(cycle, ENGINES[column])):
                where = {
                    "ph": "X",
                    "pid": 1,
                    "tid": threads[ENGINES[column], position],
                    "ts": cycle,
                }
                about = {"slot": slot, "bundle": bundles[cycle]}
                yield where | {"dur": 1, "name": slot.partition(" ")[0], "args": about}
        for cycle, words in enumerate(self.inspection.live_words.tolist()):
            if words != last:
                counter = {"name": "live scratch", "args": {"words": (last := words)}}
                yield {"ph": "C", "pid": 1, "ts": cycle, **counter}

    @cached_property
    def _program(self) -> list[Any]:
        try:
            text = self._read(PROGRAM_ARTIFACT).decode(errors="replace")
            program = parse_program(text, PROGRAM_ARTIFACT)
        except RejectedError:
            return []
        return program if isinstance(program, list) else []
