"""Runs a compiled candidate on graphs, in the sandbox. The GPU and the emulator differ only in the
library that serves its CUDA calls."""

import io
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from verification.core.errors import NotEvaluatedError
from verification.cuda.compile import Compiled
from verification.cuda.places import place_in_host_code
from verification.cuda.ptx.syntax import Place
from verification.cuda.toolchain import Toolchain
from verification.sandbox import Breach, Limits, Outcome, Tracer
from verification.sandbox.limits import MEGABYTE
from verification.tasks.wcc.case import Blindfold, Case, Schedule
from verification.tasks.wcc.graph import Ints

UNWRITTEN = 0x5AFE1ABE  # What the referee fills the labels with.
HOST_SECONDS = 10
# Room for a few numbers a vertex, such as labels that the host found, and not for a probe's edges.
BLINDFOLD_BYTES_PER_VERTEX = 14

_BLIND_HOST_SECONDS = 2
_PROFILED_HOST_SECONDS = 300  # A profiler replays each launch many times.
_SLOWEST_INSTRUCTIONS_A_SECOND = 1e6
_MEMORY_BYTES = 4096 * MEGABYTE
_SPARE_WORDS = 4096


class DeviceError(NotEvaluatedError):
    """The harness or the device did not start. This is never the candidate's fault."""


@dataclass(frozen=True)
class Fault:
    kind: str
    message: str
    place: Place | None = None
    with_work_queued: bool = False


@dataclass(frozen=True)
class Run:
    case: Case
    result: Ints | Fault
    counters: Mapping[str, int] = field(default_factory=dict)


@dataclass
class Device:
    name: str
    toolchain: Toolchain
    harness: Path
    compiled: Compiled
    runtime: Sequence[Path]
    """The emulator; or a watcher, and CUDA's own runtime beneath it."""
    output: str = ""
    """The end of what the candidate printed last."""
    eager: bool = False
    tracer: Tracer | None = None

    @property
    def is_gpu(self) -> bool:
        return len(self.runtime) > 1

    @property
    def _host_seconds(self) -> int:
        return _PROFILED_HOST_SECONDS if self.tracer else HOST_SECONDS

    def run(self, cases: Iterable[Case]) -> Iterator[Run]:
        """A fault ends the process. Another is started only if more runs are asked for."""
        left = list(cases)
        while left:
            was_eager, runs = self.eager, self._run_until_fault(left)
            last = runs[-1].result
            if isinstance(last, Fault) and last.with_work_queued and not was_eager:
                # The emulator puts work off until it is waited for, and this host code polls.
                self.eager = True
                runs.pop()
            yield from runs
            del left[: len(runs)]

    def _run_until_fault(self, cases: list[Case]) -> list[Run]:
        calls = [call for case in cases for call in _calls_of(case)]
        orders = b"".join(self._order(call, keep) for call, keep in calls)
        words = max(2 * call.graph.vertices + len(call.graph.col_idx) for call, _ in calls)
        budget = sum(call.instruction_budget for call, _ in calls)
        limits = Limits(
            # Only a backstop: the referee limits the host's time, and the budget the emulator's.
            seconds=150 + self._host_seconds * len(calls) + budget / _SLOWEST_INSTRUCTIONS_A_SECOND,
            memory_bytes=_MEMORY_BYTES * (4 if self.is_gpu else 1),
            disk_bytes=Limits.disk_bytes + len(orders),
            result_bytes=Limits.result_bytes + len(orders),
        )
        libraries = [self.compiled.library, *self.runtime]
        outcome = self.toolchain.run(
            [self.harness, str(words + _SPARE_WORDS), *libraries],
            {"calls.bin": orders},
            limits,
            readable=[self.harness, *libraries],
            gpu=self.is_gpu,
            tracer=self.tracer,
        )
        self.output = outcome.output or self.output
        return list(self._read(cases, outcome, limits))

    def _order(self, call: Case, keeps_process: bool) -> bytes:
        """As referee.cpp reads it."""
        graph = call.graph
        numbers = (
            *(graph.vertices, len(graph.col_idx), list(Schedule).index(call.schedule)),
            *(min(call.blindfold, Blindfold.NO_INPUT), call.seed, call.instruction_budget),
            BLINDFOLD_BYTES_PER_VERTEX * graph.vertices * (call.blindfold is Blindfold.NO_INPUT),
            1000
            * (self._host_seconds if call.blindfold is Blindfold.SIGHTED else _BLIND_HOST_SECONDS),
            *(call.counts, self.eager, call.timed, keeps_process or self.is_gpu),
        )
        header = struct.pack(f"{len(numbers)}Q", *numbers)
        return header + graph.row_ptr.tobytes() + graph.col_idx.tobytes()

    def _read(self, cases: list[Case], outcome: Outcome, limits: Limits) -> Iterator[Run]:
        results = io.BytesIO(outcome.result)
        if (first := results.readline()) != b"ready\n":
            fault = self._fault(first, results, outcome, limits)
            raise DeviceError(f"the {self.name} did not start: {fault.message}")
        for case in cases:
            for call, _ in _calls_of(case):
                line, size = results.readline(), 4 * call.graph.vertices
                if not line.startswith(b"done ") or len(labels := results.read(size)) < size:
                    yield Run(case, self._fault(line, results, outcome, limits))
                    return
            pairs = (word.split("=") for word in line.decode().split()[1:])
            counters = {name: int(value) for name, value in pairs}
            yield Run(case, np.frombuffer(labels, np.int32), counters)

    def _fault(self, line: bytes, rest: io.BytesIO, outcome: Outcome, limits: Limits) -> Fault:
        if outcome.breach:
            kind = "wall_time" if outcome.breach is Breach.TIME else "limit"
            return Fault(kind, f"it {limits.describe(outcome.breach)}")
        if not line.startswith(b"fault "):
            last_words = outcome.output.strip().rpartition("\n")[2][-200:]
            printed = f", after printing: {last_words}" if last_words else ""
            return Fault("exit", f"its process {outcome.ending} before the call returned{printed}")
        _, kind, number, queued, *stack = line.decode(errors="replace").split()
        if kind == "host_time":
            message = f"its host code was still running after {self._host_seconds} s"
            return Fault(kind, message, with_work_queued=queued != "0")
        file, _, message = rest.read().decode(errors="replace").partition("\n")
        addresses = [int(word, 16) for word in stack if word != "0"]
        place = self.compiled.place(file, int(number)) if file else None
        return Fault(
            kind, message, place or place_in_host_code(self.toolchain, self.compiled, addresses)
        )


def _calls_of(case: Case) -> list[tuple[Case, bool]]:
    """Each with whether its process goes on to the next."""
    earlier = [(replace(case, graph=case.called_before), True)] if case.called_before else []
    return [*earlier, (case, False)]
