"""The judge's end of a guest: it gives orders, hands over inputs, and takes the outputs.

The clock is the judge's. On a CPU the guest is stopped while its inputs are written and its outputs
are read, so no work can be moved out of the timed stretch.
"""

import json
import os
import secrets
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import numpy as np
import psutil

from verification.sandbox import Breach, Grants, Limits, Sandboxed, SandboxError
from verification.sandbox.scratch import anonymous_file
from verification.tasks.operators.arrays import Layout, Tensor, offsets_for
from verification.tasks.operators.machine import guest_command

Data = dict[str, Any]
Purpose = Literal["check", "inspect", "corrupt", "time", "trace", "profile"]
"""To inspect is to check, and to learn which inputs were changed. To trace is to time by CUPTI."""
TIMED = ("time", "trace")

_START_SECONDS, _CHECK_SECONDS = 180, 0.25
_PLACES = 64  # Where the inputs may begin, so that their addresses change.
_FLUSHED_BYTES = 128 * 2**20
_LARGEST_TRANSFER, _KEPT_BYTES = 2**30, 2**28
_MOST_REPORTS, _MOST_COMPILATIONS = 100_000, 500


class GuestError(Exception):
    def __init__(self, text: str, details: Mapping[str, Any] | None = None) -> None:
        """`details` may have `file`, `line`, `unsupported`, `build`, `timeout` and `ended`."""
        super().__init__("".join(each if each.isprintable() else " " for each in text[:1000]))
        self.details = details or {}


@dataclass(frozen=True)
class Inputs:
    arguments: Any
    tensors: Sequence[Tensor]
    written: Sequence[int] = ()
    """Those of the tensors that the reference writes to. They count among the outputs."""
    calls_twice: bool = False


@dataclass(frozen=True)
class Call:
    layouts: list[Layout]
    seconds: float
    """The judge's clock measures it, so it includes the request and the answer."""
    answer: Data


class GuestClient:
    def __init__(
        self,
        cleanup: ExitStack,
        role: str,
        files: Mapping[str, str],
        grants: Grants,
        seconds: float,
    ) -> None:
        self.seconds, self._on_gpu = seconds, grants.gpu
        self._pid = self._compilations = 0
        self.has_ended = False
        self.on_request: Callable[[Data], Data] | None = None
        self.reports: list[Data] = []
        """What it has told without being asked."""
        self.compile_seconds = seconds
        memory = psutil.virtual_memory().total * 3 // 4
        self._limits = Limits(
            seconds, memory, processes=64, threads=2048, disk_bytes=2**31, files=2**15
        )
        self._arena, self._arena_size = anonymous_file(cleanup), 0
        source, sink = os.pipe()
        os.set_blocking(sink, False)  # A guest that stops reading must not hold us.
        self._orders = cleanup.enter_context(os.fdopen(sink, "wb", buffering=0))
        with os.fdopen(source):
            orders = {"orders_fd": source, "arena_fd": self._arena}
            command = guest_command(
                role, json.dumps(orders | {"device": "cuda" if grants.gpu else "cpu"})
            )
            grants = replace(grants, descriptors=(source, self._arena))
            self.process = Sandboxed(cleanup, command, files, self._limits, grants)

    @property
    def is_running(self) -> bool:
        return bool(self._pid)

    def ask(self, do: str, *, seconds_allowed: float | None = None, **arguments: object) -> Data:
        self._signal(signal.SIGCONT)
        if not self._pid:
            try:
                self._pid = self._hear(_START_SECONDS)["pid"]  # No stranger's code has run yet.
            except GuestError as error:
                raise SandboxError(f"PyTorch did not start in the sandbox: {error}") from None
        self._say({"do": do, **arguments})
        return self._hear(seconds_allowed or self.seconds)

    def call(
        self, model: str, inputs: Inputs, purpose: Purpose, seconds: float | None = None
    ) -> Call:
        """It leaves the guest stopped, until its next order."""
        self._stage(model, inputs, purpose)
        took, answer = self._clocked("go", seconds_allowed=seconds)
        return Call(layouts_in(answer), took, answer)

    def time_batch(self, model: str, inputs: Inputs, calls: int) -> float:
        """The seconds for so many calls on a GPU, with their lead."""
        self._stage(model, inputs, "time")
        self.ask("stage_batch", calls=calls)
        return self._clocked("run_batch", leads=calls)[0]

    def time_lead(self, calls: int) -> float:
        """The same with no calls."""
        self.ask("stage_batch", calls=0)
        return self._clocked("run_batch", leads=calls)[0]

    def take(self, layouts: Sequence[Layout]) -> list[Tensor]:
        """The tensors that it holds: from its memory as it stands, if the system allows that."""
        if all(each.address is not None for each in layouts) and not self._on_gpu:
            with suppress(OSError), open(f"/proc/{self._pid}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
                return [_read(memory.fileno(), each, each.address or 0) for each in layouts]
        offsets, size = offsets_for(layouts)
        self.ask("fetch", offsets=offsets, size=self._reserve(size))
        self.stop()
        try:
            return [*map(self._take_from_arena, layouts[::-1], offsets[::-1])][::-1]
        except OSError:
            raise GuestError("its outputs cannot be read") from None

    def stop(self) -> None:
        self._signal(signal.SIGSTOP)

    def go_on(self) -> None:
        self._signal(signal.SIGCONT)

    def leave(self) -> None:
        """Let the guest exit normally, which a profiler needs."""
        self._say({"do": "leave"})
        self.go_on()
        self.process.watch(self.seconds)

    def _stage(self, model: str, inputs: Inputs, purpose: Purpose) -> None:
        layouts = [each.layout for each in inputs.tensors]
        offsets, size = offsets_for(layouts, secrets.randbelow(_PLACES))
        placed = [
            vars(each) | {"offset": offset, "span": each.span}
            for each, offset in zip(layouts, offsets, strict=True)
        ]
        size = self._reserve(max(size, offsets_for(layouts, _PLACES)[1]))
        if self._on_gpu:
            self._write(inputs, offsets)
        self.ask(
            "stage",
            model=model,
            arguments=inputs.arguments,
            layouts=placed,
            size=size,
            purpose=purpose,
            written=inputs.written,
            calls_twice=inputs.calls_twice,
        )
        if self._on_gpu:
            self._release_arena(0)
        else:
            self.stop()
            self._write(inputs, offsets)
            if purpose == "time":
                _flush_caches()

    def _clocked(self, do: str, **arguments: Any) -> tuple[float, Data]:
        started = time.perf_counter()
        answer = self.ask(do, **arguments)
        took = time.perf_counter() - started
        self.stop()
        return took, answer

    def _signal(self, number: int) -> None:
        if self._pid:
            with suppress(ProcessLookupError):
                os.killpg(self._pid, number)

    def _say(self, order: Data) -> None:
        with suppress(BrokenPipeError):  # The wait for its answer will tell how it ended.
            self._orders.write(json.dumps(order).encode() + b"\n")

    def _hear(self, seconds: float) -> Data:
        deadline = self.process.charged_seconds + seconds
        while True:
            breach = self.process.watch(
                max(deadline - self.process.charged_seconds, _CHECK_SECONDS),
                lambda: b"\n" in self.process.result,
                _CHECK_SECONDS,
            )
            row, newline, _ = self.process.result.partition(b"\n")
            if breach or not newline:
                raise self._ending(breach, seconds)
            del self.process.result[: len(row) + 1]
            try:
                answer = json.loads(row)
            except (ValueError, RecursionError):
                answer = None
            match answer:
                case {"error": {"text": str(text)} as details}:
                    raise GuestError(text, details)
                case {"build": dict(request)} if self.on_request:
                    try:
                        self._say(self.on_request(request))
                    except Exception:
                        self._ending(Breach.TIME, seconds)  # It would wait for the answer.
                        raise
                    deadline = self.process.charged_seconds + seconds
                case {"report": {"compiling": _}} if self._compilations < _MOST_COMPILATIONS:
                    self._compilations += 1
                    deadline = self.process.charged_seconds + max(seconds, self.compile_seconds)
                case {"report": dict(report)} if len(self.reports) < _MOST_REPORTS:
                    self.reports.append(report | {"library": answer.get("library")})
                case dict():
                    return answer
                case _:
                    raise GuestError("it wrote something that is no answer to the judge")

    def _ending(self, breach: Breach | None, seconds: float) -> GuestError:
        outcome, self._pid, self.has_ended = self.process.end(breach), 0, True
        if outcome.breach:
            said = replace(self._limits, seconds=seconds).describe(outcome.breach)
            return GuestError(f"it {said}", {"ended": True, "timeout": breach is Breach.TIME})
        last_words = outcome.output.strip().rpartition("\n")[2][-200:]
        printed = f", after printing: {last_words}" if last_words else ""
        return GuestError(f"its process {outcome.ending}{printed}", {"ended": True})

    def _reserve(self, size: int) -> int:
        self._arena_size = max(self._arena_size, size)
        os.ftruncate(self._arena, self._arena_size)
        return self._arena_size

    def _release_arena(self, start: int) -> None:
        """On a GPU it only carries tensors across, so what lies after `start` can be freed."""
        if self._on_gpu and self._arena_size > (start := max(start, _KEPT_BYTES)):
            os.ftruncate(self._arena, start)
            self._reserve(0)

    def _take_from_arena(self, layout: Layout, offset: int) -> Tensor:
        return _read(self._arena, layout, offset, self._release_arena)

    def _write(self, inputs: Inputs, offsets: Sequence[int]) -> None:
        for tensor, offset in zip(inputs.tensors, offsets, strict=True):
            content, done = tensor.content, 0
            while done < len(content):
                done += os.pwrite(self._arena, content[done:][:_LARGEST_TRANSFER], offset + done)


def layouts_in(answer: Data) -> list[Layout]:
    try:
        return [Layout.read(each) for each in answer["layouts"]]
    except (KeyError, TypeError, ValueError):
        raise GuestError("it wrote something that is no answer to the judge") from None


def _read(
    descriptor: int, layout: Layout, offset: int, release: Callable[[int], object] = int
) -> Tensor:
    """It reads from the end, and tells `release` from where on it is done."""
    content = memoryview(np.empty(layout.size, np.uint8).data)
    for start in reversed(range(0, layout.size, _KEPT_BYTES)):
        part = content[start:][:_KEPT_BYTES]
        if os.preadv(descriptor, [part], offset + start) < len(part):
            raise OSError("it ends too soon")
        release(offset + start)
    return Tensor(layout, content)


def _flush_caches() -> None:
    _filler().sum()


@cache
def _filler() -> Any:
    return np.ones(_FLUSHED_BYTES // 8, np.int64)
