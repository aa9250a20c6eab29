"""Starts the real product on loopback, for benchmarks and tests."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

KERNELFORGE = str(Path(sys.executable).with_name("kernelforge"))
UP = (KERNELFORGE, "up", "--no-browser", "--port")
UP_WITHOUT_WORKER = (KERNELFORGE, "up", "--no-browser", "--no-worker", "--port")

_START_SECONDS = 60
_SHARING = ("KERNELFORGE_DB", "KERNELFORGE_ARTIFACTS", "KERNELFORGE_CLUSTER")


@dataclass(frozen=True)
class Product:
    url: str
    process: subprocess.Popen[bytes]

    @property
    def dashboard(self) -> psutil.Process:
        family = psutil.Process(self.process.pid).children()
        return next(each for each in family if "dashboard.server" in each.cmdline())


def environment_for(home: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _SHARING}
    return inherited | {"KERNELFORGE_HOME": str(home)}


@contextmanager
def running_product(
    home: Path, command: Sequence[str] = UP, cwd: Path | None = None
) -> Iterator[Product]:
    """`command` gets the port as its last argument. Leaving sends it a Ctrl-C."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen(
        [*command, str(port)], env=environment_for(home), cwd=cwd, start_new_session=True
    )
    try:
        _wait_for_port(port, process)
        yield Product(f"http://127.0.0.1:{port}", process)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGINT)
        try:
            process.wait(30)
        finally:
            process.kill()


def _wait_for_port(port: int, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(0.1)
    raise RuntimeError(f"{process.args!r} did not start")
