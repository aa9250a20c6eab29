"""What ten viewers cost a job."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from backend.service.request import Request
from backend.service.service import Service
from benchmarks.figure import Figure
from benchmarks.product import running_product
from benchmarks.viewer import watching
from storage.store import Store

TEN_VIEWERS = [*["live"] * 5, "", "", "telemetry", "jobs", "training"]

_ROUNDS, _SECONDS = 4, 12


def measure_viewers(home: Path) -> Iterator[Figure]:
    """Plans differ in their cost, so the job's speed is the CPU time that its evaluations get."""
    store = Store(home)
    with running_product(home) as product:
        Service(store).submit(Request("optimize", "vliw", {"seconds": 3600}))
        with watching(product.url, TEN_VIEWERS):
            time.sleep(_SECONDS)
        worker, shares = psutil.Process(store.workers.live()[0].pid), []
        for _ in range(_ROUNDS):
            alone = _cpu_share(worker)
            with watching(product.url, TEN_VIEWERS):
                shares.append(_cpu_share(worker) / alone)
    yield Figure("Ten viewers slow a search by", 100 * (1 - statistics.median(shares)), 15, "%")


def _cpu_share(worker: psutil.Process) -> float:
    def spent() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in worker.children())

    before = spent()
    time.sleep(_SECONDS)
    return (spent() - before) / _SECONDS
