"""Calls a compiled library's functions in the sandbox. The GPU and the emulator differ only in the
library that serves its CUDA calls."""

import functools
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from verification.core.errors import DeviceError
from verification.cuda.cache import CompileCache
from verification.cuda.call import Call, Fault, Result
from verification.cuda.commands import build_native
from verification.cuda.compile import MAIN_FILE, Compiled
from verification.cuda.gpu import Gpu, driver_environment
from verification.cuda.ptx.syntax import Place
from verification.cuda.toolchain import find_toolchain
from verification.sandbox import Breach, Limits, Outcome, Tracer, run_sandboxed
from verification.sandbox.limits import MEGABYTE

_HARNESS = Path(__file__).with_name("harness")
_SLOWEST_INSTRUCTIONS_A_SECOND = 1e6
_MEMORY_BYTES = 4096 * MEGABYTE
_SPARE_BYTES = 16384
_FRAME = re.compile(r"(.+)\n(.+):\??(\d*).*\n", re.MULTILINE)


def build_harness(cache: CompileCache) -> Path:
    sources = [_HARNESS / "supervisor.cpp", _HARNESS / "worker.cpp"]
    return build_native(cache, sources, ["-O1", "-rdynamic", "-ldl"])


@dataclass
class Runner:
    name: str
    """The device's name."""
    compiled: Compiled
    harness: Path
    runtime: Sequence[Path]
    """The emulator; or the interposer, and CUDA's own runtime beneath it."""
    tracer: Tracer | None = None
    output: str = ""
    """The end of what the library printed last."""
    eager: bool = False
    gpu: Gpu | None = None
    callee: Path | None = None
    """What to load and call in place of the compiled library."""

    @classmethod
    def on_gpu(
        cls, gpu: Gpu, compiled: Compiled, cache: CompileCache, observers: Sequence[Path] = ()
    ) -> Self:
        """`observers` are C++ sources, for those that it lacks."""
        sources = [_HARNESS / "interposer.cpp", *observers]
        runtime = [build_native(cache, sources, ["-shared", "-ldl"]), find_toolchain().cudart]
        return cls(gpu.name, compiled, build_harness(cache), runtime, gpu=gpu)

    @property
    def is_gpu(self) -> bool:
        return self.gpu is not None

    def run(self, calls: Iterable[Call]) -> Iterator[Result | Fault]:
        """A fault ends the sandbox. Another is started only if more results are asked for."""
        left = list(calls)
        while left:
            was_eager, results = self.eager, self._run_until_fault(left)
            if isinstance(last := results[-1], Fault) and last.with_work_queued and not was_eager:
                # The emulator puts work off until it is waited for, and this host code polls.
                self.eager = True
                results.pop()
            yield from results
            del left[: len(results)]

    def _run_until_fault(self, calls: list[Call]) -> list[Result | Fault]:
        made = [(each, each is not call or self.is_gpu) for call in calls for each in call.chain]
        packed = [call.packed(keeps_process=keeps, eager=self.eager) for call, keeps in made]
        written = [4 * sum(each.words for each in call.outputs) for call, _ in made]
        sizes = [len(each) + size for each, size in zip(packed, written, strict=True)]
        # Only a backstop: the supervisor limits the host's time, and the budget the emulator's.
        emulated = sum(call.instruction_budget for call, _ in made) / _SLOWEST_INSTRUCTIONS_A_SECOND
        limits = Limits(
            seconds=150 + emulated + sum(call.host_seconds for call, _ in made),
            memory_bytes=_MEMORY_BYTES * (4 if self.is_gpu else 1),
            disk_bytes=Limits.disk_bytes + sum(sizes),
            result_bytes=Limits.result_bytes + sum(sizes),
        )
        libraries = [self.callee or self.compiled.library, *self.runtime]
        toolchain = find_toolchain()
        outcome = run_sandboxed(
            [*map(str, (self.harness, max(sizes) + _SPARE_BYTES, *libraries))],
            {"calls.bin": b"".join(packed)},
            [*toolchain.paths, self.harness, *libraries],
            limits,
            environment=toolchain.environment | (driver_environment(self.gpu) if self.gpu else {}),
            gpu=self.is_gpu,
            tracer=self.tracer,
        )
        self.output = outcome.output or self.output
        return list(self._read(calls, outcome, limits))

    def _read(
        self, calls: list[Call], outcome: Outcome, limits: Limits
    ) -> Iterator[Result | Fault]:
        stream = io.BytesIO(outcome.result)
        if (first := stream.readline()) != b"ready\n":
            fault = self._fault(calls[0], first, stream, outcome, limits)
            raise DeviceError(f"the {self.name} did not start: {fault.message}")
        for call in calls:
            for each in call.chain:
                if not (result := _result(each, line := stream.readline(), stream)):
                    yield self._fault(each, line, stream, outcome, limits)
                    return
                if each is call:
                    yield result

    def _fault(
        self, call: Call, line: bytes, rest: io.BytesIO, outcome: Outcome, limits: Limits
    ) -> Fault:
        if outcome.breach:
            kind = "wall_time" if outcome.breach is Breach.TIME else "limit"
            return Fault(kind, f"it {limits.describe(outcome.breach)}")
        if not line.startswith(b"fault "):
            last_words = outcome.output.strip().rpartition("\n")[2][-200:]
            printed = f", after printing: {last_words}" if last_words else ""
            return Fault("exit", f"its process {outcome.ending} before the call returned{printed}")
        _, kind, number, queued, *stack = line.decode(errors="replace").split()
        if kind == "host_time":
            message = f"its host code was still running after {call.host_seconds} s"
            return Fault(kind, message, with_work_queued=queued != "0")
        file, _, message = rest.read().decode(errors="replace").partition("\n")
        if file:
            return Fault(kind, message, self.compiled.place(file, int(number)))
        addresses = tuple(int(word, 16) for word in stack if word != "0")
        return Fault(kind, message, self._place_in_host_code(addresses) if addresses else None)

    def _place_in_host_code(self, addresses: tuple[int, ...]) -> Place | None:
        """The innermost of the stack's addresses that is in the library's own files."""
        # A kernel's name on the host is only the stub that launches it.
        stubs = {kernel.symbol for kernel in self.compiled.resources}
        frames = host_frames(self.compiled.library, addresses)
        for frame in (each for address in addresses for each in frames.get(address, ())):
            for file in (MAIN_FILE, *self.compiled.candidate.files):
                if frame.path.endswith(f"/{file}") and frame.function not in stubs:
                    return self.compiled.place(file, frame.line)
        return None


def _result(call: Call, line: bytes, rest: io.BytesIO) -> Result | None:
    """The call's result, or None unless the supervisor wrote all of it."""
    if not (done := re.fullmatch(rb"done (\d+) (-?\d+) (\d+)\n", line)):
        return None
    nanoseconds, returned, report_bytes = map(int, done.groups())
    sizes = [report_bytes, *(4 * each.words for each in call.outputs)]
    reports, *arrays = parts = [rest.read(size) for size in sizes]
    if sum(map(len, parts)) < sum(sizes):
        return None
    outputs = {each.name: array for each, array in zip(call.outputs, arrays, strict=True)}
    return Result(returned, outputs, nanoseconds, list(objects_in(reports)))


def objects_in(lines: bytes) -> Iterator[dict[str, Any]]:
    for line in lines.splitlines():
        with suppress(ValueError, RecursionError):  # Host code can write anything there.
            if isinstance(found := json.loads(line.decode(errors="replace")), dict):
                yield found


class HostFrame(NamedTuple):
    function: str
    path: str
    line: int


@functools.lru_cache
def host_frames(binary: Path, addresses: tuple[int, ...]) -> dict[int, list[HostFrame]]:
    """For each address, its function and then those into which that was inlined."""
    toolchain, limits = find_toolchain(), Limits(kept_output_bytes=Limits.output_bytes)
    command = [toolchain.binutil("addr2line"), "-afie", str(binary), *map(hex, addresses)]
    listed = run_sandboxed(command, {}, [*toolchain.paths, binary], limits).output
    _, *parts = re.split(r"^0x([0-9a-f]+)\n", listed, flags=re.MULTILINE)
    return {
        int(address, 16): [
            HostFrame(name, path, int(line or 0)) for name, path, line in _FRAME.findall(text)
        ]
        for address, text in zip(parts[::2], parts[1::2], strict=True)
    }
