"""A command that is running in the sandbox, and the pipes that come from it."""

import json
import os
import selectors
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from verification.sandbox import gpu_driver, landlock, policy
from verification.sandbox.limits import Breach, Limits
from verification.sandbox.scratch import (
    anonymous_file,
    lack_of_space,
    read_plain_files,
    scratch_folder,
)
from verification.sandbox.watchdog import Watchdog

RESULT_FD_VARIABLE = "KERNELFORGE_RESULT_FD"
CLOCK_FD_VARIABLE = "KERNELFORGE_CLOCK_FD"
"""A copy of the charged seconds, for harnesses that have shorter limits of their own."""

_LAUNCHER = Path(__file__).with_name("launcher.py")
CHECK_SECONDS = 0.02
_SLOWEST_MACHINE, _LONGEST_STOP_SECONDS = 50, 600


class SandboxError(Exception):
    """The sandbox itself failed. This is never the candidate's fault."""


@dataclass(frozen=True)
class Tracer:
    """A profiler. It runs outside the confinement, and loads a part of itself inside."""

    command: Sequence[str]
    readable: Sequence[Path]
    writable: Sequence[Path] = ()
    connects: bool = False
    """Whether it connects to a Unix socket of the confined process."""


@dataclass(frozen=True)
class Grants:
    """What a command gets, beyond its folder and the system's programs."""

    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    descriptors: Sequence[int] = ()
    gpu: bool = False
    """Only its first process may use the driver."""
    tracer: Tracer | None = None
    unlimited_addresses: bool = False
    """It may map far more memory than it may use, as CUDA does too."""


@dataclass(frozen=True)
class Outcome:
    exit_code: int
    """Negative for a signal."""
    breach: Breach | None
    result: bytes
    """What the command wrote to the descriptor named in `KERNELFORGE_RESULT_FD`."""
    output: str
    """The end of its standard output and error."""
    confined: bool
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Those of the files to collect that it left in its folder."""

    @property
    def ending(self) -> str:
        """Completes a sentence that begins with what was run."""
        if self.exit_code < 0:
            return f"was ended by signal {-self.exit_code} ({signal.strsignal(-self.exit_code)})"
        return f"exited with code {self.exit_code}"


class Sandboxed:
    """It starts in a new scratch folder that holds `files`, and ends when `cleanup` closes."""

    def __init__(
        self,
        cleanup: ExitStack,
        command: Sequence[str],
        files: Mapping[str, str | bytes],
        limits: Limits,
        grants: Grants,
    ) -> None:
        self._limits, self._confined = limits, policy.confinement().active
        self._scratch = cleanup.enter_context(scratch_folder(files))
        self._channels = self._output, self._result, self._report = [
            _Channel(cleanup) for _ in range(3)
        ]
        self._shared_clock = anonymous_file(cleanup)
        os.ftruncate(self._shared_clock, struct.calcsize("d"))
        self._launcher = self._start(command, grants)
        self._watchdog = Watchdog(
            self._launcher.pid, self._scratch, limits, confined=self._confined
        )
        cleanup.callback(self._watchdog.kill_stragglers)
        cleanup.enter_context(self._launcher)
        self._selector = cleanup.enter_context(selectors.DefaultSelector())
        for channel in self._channels:
            channel.sink.close()
            self._selector.register(channel.source, selectors.EVENT_READ, channel)
        self._has_ended = False

    @property
    def result(self) -> bytearray:
        """What has come so far, less what the caller has deleted."""
        return self._result.data

    @property
    def charged_seconds(self) -> float:
        return self._watchdog.clock.seconds

    @property
    def output(self) -> str:
        self._output.read_available()
        return self._output.data[-self._limits.kept_output_bytes :].decode(errors="replace")

    def watch(
        self, seconds: float, until: Callable[[], bool] = bool, check_every: float = CHECK_SECONDS
    ) -> Breach | None:
        """Collect until the condition holds, the command has ended, or it breaks a limit."""
        clock, last_check = self._watchdog.clock, time.monotonic()
        clock.resume()
        deadline = clock.seconds + seconds
        patience = clock.watched_seconds + _SLOWEST_MACHINE * seconds + _LONGEST_STOP_SECONDS
        while not (self._has_ended or until()):
            now = time.monotonic()
            if clock.seconds > deadline:
                return Breach.TIME
            if clock.watched_seconds > patience:
                raise SandboxError("it was stopped, or the machine is too busy to run it")
            if breach := self._overflow():
                return breach
            if now - last_check >= check_every:
                if breach := self._watchdog.check():
                    return breach
                last_check = time.monotonic()
                os.pwrite(self._shared_clock, struct.pack("d", clock.seconds), 0)
            for ready, _ in self._selector.select(check_every):
                if not ready.data.read_available():
                    self._selector.unregister(ready.fileobj)
                    self._has_ended |= ready.data is self._report
        return None

    def collect(self, patterns: Iterable[str]) -> dict[str, bytes]:
        return read_plain_files(self._scratch, patterns)

    def end(self, breach: Breach | None, collect: Iterable[str] = ()) -> Outcome:
        if self._launcher.returncode is None:
            self._launcher.communicate(b"-")  # It ends the command, and leaves the folder to us.
        for channel in self._channels:
            channel.read_available()
        reported = json.loads(self._report.data.partition(b"\n")[0] or "{}")
        if "exit_code" not in reported:
            raise SandboxError(f"the sandbox failed: {reported.get('error') or self.output[-500:]}")
        if self._has_ended and not breach and reported["exit_code"]:
            self._refuse_outside_causes(reported["exit_code"])
        return Outcome(
            reported["exit_code"],
            breach or self._overflow(),
            bytes(self.result),
            self.output,
            self._confined,
            self.collect(collect),
        )

    def _refuse_outside_causes(self, exit_code: int) -> None:
        if lack := lack_of_space():
            raise SandboxError(lack)
        if exit_code == -signal.SIGKILL:
            raise SandboxError("its process was killed, perhaps as the machine ran out of memory")

    def _start(self, command: Sequence[str], grants: Grants) -> "subprocess.Popen[bytes]":
        tracer = grants.tracer or Tracer((), ())
        gpu_readable = gpu_driver.readable_paths() if grants.gpu else ()
        gpu_writable = gpu_driver.writable_paths() if grants.gpu else ()
        result, report = self._result.sink.fileno(), self._report.sink.fileno()
        orders = {
            "command": list(command),
            "landlock": landlock.version() if self._confined else 0,
            "readable": [*policy.SYSTEM_PATHS, *grants.readable, *gpu_readable, *tracer.readable],
            "writable": [
                self._scratch,
                os.devnull,
                *grants.writable,
                *gpu_writable,
                *tracer.writable,
            ],
            "gpu": grants.gpu,
            "limits_addresses": not (grants.gpu or grants.unlimited_addresses),
            "counters": grants.tracer is not None,
            "accepts": tracer.connects,
            "scratch": self._scratch,
            "memory_bytes": self._limits.memory_bytes,
            "disk_bytes": self._limits.disk_bytes,
            "report_fd": report,
        }
        launcher = [*tracer.command, sys.executable, "-I", "-S", str(_LAUNCHER)]
        return subprocess.Popen(
            [*launcher, json.dumps(orders, default=str)],
            cwd=self._scratch,
            env={
                **policy.environment(self._scratch),
                **grants.environment,
                RESULT_FD_VARIABLE: str(result),
                CLOCK_FD_VARIABLE: str(self._shared_clock),
            },
            stdin=subprocess.PIPE,
            stdout=self._output.sink,
            stderr=self._output.sink,
            pass_fds=(result, report, self._shared_clock, *grants.descriptors),
            start_new_session=True,
        )

    def _overflow(self) -> Breach | None:
        if len(self._output.data) > self._limits.output_bytes:
            return Breach.OUTPUT
        return Breach.RESULT if len(self.result) > self._limits.result_bytes else None


class _Channel:
    """A pipe from the sandbox, and what has come through it."""

    def __init__(self, cleanup: ExitStack) -> None:
        source, sink = os.pipe()
        os.set_blocking(source, False)
        self.source = cleanup.enter_context(os.fdopen(source, "rb", buffering=0))
        self.sink = cleanup.enter_context(os.fdopen(sink, "wb", buffering=0))
        self.data = bytearray()

    def read_available(self) -> bool:
        """Returns whether more may come."""
        chunk = self.source.read(2**20)
        self.data += chunk or b""
        return chunk != b""
