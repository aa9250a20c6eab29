"""Runs one command in the sandbox and collects what it hands back."""

import json
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from verification.sandbox import policy
from verification.sandbox.limits import Breach, Limits
from verification.sandbox.scratch import read_plain_files, scratch_folder
from verification.sandbox.watchdog import Watchdog

RESULT_FD_VARIABLE = "KERNELFORGE_RESULT_FD"

_WARDEN = Path(__file__).with_name("warden.py")
_CHECK_SECONDS = 0.02
_KEPT_OUTPUT_BYTES = 8192


class SandboxError(Exception):
    """The sandbox itself failed. This is never the candidate's fault."""


@dataclass(frozen=True)
class Tracer:
    """A profiler. It runs outside the confinement, and loads a part of itself inside."""

    command: Sequence[str]
    readable: Sequence[Path]
    writable: Sequence[Path] = ()
    needs_local_sockets: bool = False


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


def run_sandboxed(
    command: Sequence[str],
    files: Mapping[str, str | bytes],
    readable: Iterable[Path],
    limits: Limits,
    *,
    collect: Iterable[str] = (),
    environment: Mapping[str, str] | None = None,
    gpu: bool = False,
    tracer: Tracer | None = None,
) -> Outcome:
    """Run `command` in a new scratch folder that holds `files`, and end all that it started.

    `collect` may hold glob patterns. With `gpu`, the command's first process may use the driver.
    """
    confined = policy.confinement().active
    gpu_readable, gpu_writable = policy.gpu_paths() if gpu else ((), ())
    traced, tracer = tracer is not None, tracer or Tracer((), ())
    with ExitStack() as cleanup:
        scratch = cleanup.enter_context(scratch_folder(files))
        output, result, report = (_Channel(cleanup) for _ in range(3))
        orders = {
            "command": list(command),
            "confine": confined,
            "readable": [*policy.SYSTEM_PATHS, *readable, *gpu_readable, *tracer.readable],
            "writable": [scratch, os.devnull, *gpu_writable, *tracer.writable],
            "gpu": gpu,
            "counters": traced,
            "local_sockets": tracer.needs_local_sockets,
            "scratch": str(scratch),
            "memory_bytes": limits.memory_bytes,
            "disk_bytes": limits.disk_bytes,
            "report_fd": report.sink.fileno(),
        }
        warden = subprocess.Popen(
            [*tracer.command, sys.executable, "-I", "-S", _WARDEN, json.dumps(orders, default=str)],
            cwd=scratch,
            env={
                **policy.environment(scratch),
                **(environment or {}),
                RESULT_FD_VARIABLE: str(result.sink.fileno()),
            },
            stdin=subprocess.PIPE,
            stdout=output.sink,
            stderr=output.sink,
            pass_fds=(result.sink.fileno(), report.sink.fileno()),
            start_new_session=True,
        )
        watchdog = Watchdog(warden.pid, scratch, limits, confined=confined)
        cleanup.callback(watchdog.kill_stragglers)
        with warden:  # Leaving closes its standard input, which tells it to end the command.
            breach = _watch(output, result, report, watchdog, limits)
        for channel in (output, result, report):
            channel.read_available()
        collected = read_plain_files(scratch, collect)

    printed = output.data[-_KEPT_OUTPUT_BYTES:].decode(errors="replace")
    reported = json.loads(report.data.partition(b"\n")[0] or "{}")
    if "exit_code" not in reported:
        raise SandboxError(f"the sandbox failed: {reported.get('error') or printed[-500:]}")
    breach = breach or _overflow(output, result, limits)
    return Outcome(reported["exit_code"], breach, bytes(result.data), printed, confined, collected)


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


def _watch(
    output: _Channel, result: _Channel, report: _Channel, watchdog: Watchdog, limits: Limits
) -> Breach | None:
    """Collect until the warden has ended, or the command breaks a limit."""
    started = last_check = time.monotonic()
    with selectors.DefaultSelector() as selector:
        for channel in (output, result, report):
            channel.sink.close()
            selector.register(channel.source, selectors.EVENT_READ, channel)
        while True:
            for ready, _ in selector.select(_CHECK_SECONDS):
                if not ready.data.read_available():
                    if ready.data is report:
                        return None
                    selector.unregister(ready.fileobj)
            now = time.monotonic()
            if now - started > limits.seconds:
                return Breach.TIME
            if breach := _overflow(output, result, limits):
                return breach
            if now - last_check >= _CHECK_SECONDS:
                if breach := watchdog.check():
                    return breach
                last_check = time.monotonic()


def _overflow(output: _Channel, result: _Channel, limits: Limits) -> Breach | None:
    if len(output.data) > limits.output_bytes:
        return Breach.OUTPUT
    return Breach.RESULT if len(result.data) > limits.result_bytes else None
