"""Starts a real Dask scheduler and workers on loopback, for benchmarks and tests."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from backend.runtime.dask.connection import connect
from benchmarks.product import environment_for

_DASK = str(Path(sys.executable).with_name("dask"))
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
_START_SECONDS = 90


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder, self.address = folder, ""
        self.processes: list[subprocess.Popen[bytes]] = []

    def add_worker(
        self, *flags: str, environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        """It has one thread, and a home of its own, as on another host."""
        with connect(self.address) as client:
            before = set(client.nthreads())
            own = ("--no-nanny", "--nthreads", "1", "--local-directory", str(self.folder))
            worker = self.start("worker", self.address, *own, *flags, environment=environment)
            while not set(client.nthreads()) - before:
                self.wait_for(worker)
        return worker

    def start(
        self, *arguments: str, environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        home = self.folder / f"host-{len(self.processes)}"
        with home.with_suffix(".log").open("w") as log:
            process = subprocess.Popen(
                [_DASK, *arguments, *_LOOPBACK],
                env={**environment_for(home), **(environment or {})},
                cwd=self.folder,
                stderr=log,
            )
        self.processes.append(process)
        self._deadline = time.monotonic() + _START_SECONDS
        return process

    def wait_for(self, process: subprocess.Popen[bytes]) -> None:
        if process.poll() is not None or time.monotonic() > self._deadline:
            raise RuntimeError(f"{process.args!r} did not start; its log is in {self.folder}")
        time.sleep(0.05)


@contextmanager
def running_cluster(folder: Path, *flags: str) -> Iterator[Cluster]:
    folder.mkdir(parents=True)
    cluster, file = Cluster(folder), folder / "scheduler.json"
    try:
        scheduler = cluster.start("scheduler", "--port", "0", "--scheduler-file", str(file), *flags)
        while not (file.exists() and file.read_text().endswith("}")):
            cluster.wait_for(scheduler)
        cluster.address = json.loads(file.read_text())["address"]
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
