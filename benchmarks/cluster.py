"""What a second Dask worker gains, and what the cluster costs each evaluation."""

import json
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil

from backend.runtime.evaluation import Evaluation, evaluate_with_artifacts
from backend.runtime.executor import Executor, LocalExecutor
from backend.runtime.placement import open_cluster
from backend.runtime.records import as_record
from backend.service.request import Request
from benchmarks.dask_cluster import Cluster, running_cluster
from benchmarks.figure import Figure
from storage.store import Store
from verification.core.candidate import Candidate

_PLAN = Candidate.of(
    "plan.json", json.dumps(dict.fromkeys(("vectorize", "keep_in_scratch", "schedule"), True))
)
_EVALUATIONS, _ROUND_TRIPS = 80, 200


def measure_cluster(folder: Path) -> Iterator[Figure]:
    evaluate = partial(
        evaluate_with_artifacts, "vliw", Request("evaluate", "vliw", {}).settings, _PLAN
    )
    with running_cluster(folder / "cluster") as cluster:
        rates = []
        for _ in range(2):
            cluster.add_worker()
            rates.append(_rate(cluster, evaluate))
        yield Figure("One Dask worker", rates[0], None, "evaluations a second")
        yield Figure("Two, against one", rates[1] / rates[0], 1.7, "×", more_is_better=True)
        yield from _overheads(cluster, evaluate())
    yield Figure("Storing one verdict", _storing_milliseconds(folder, evaluate()), None, "ms")


def _rate(cluster: Cluster, evaluate: "partial[Evaluation]") -> float:
    with closing(open_cluster(cluster.address, "vliw", {}, print)) as executor:
        wait([executor.submit(evaluate) for _ in range(4 * executor.width)])
        started = time.perf_counter()
        futures = [executor.submit(evaluate) for _ in range(_EVALUATIONS)]
        assert all(each.result().verdict.correct for each in futures)
        return _EVALUATIONS / (time.perf_counter() - started)


def _overheads(cluster: Cluster, evaluation: Evaluation) -> Iterator[Figure]:
    """A call that takes no time, and brings back as much as a real one."""
    size = sum(map(len, evaluation.artifacts.values()))
    with closing(LocalExecutor(quick=True)) as local:
        here = _round_trip(local, size)
    busy = {"scheduler": psutil.Process(cluster.processes[0].pid), "client": psutil.Process()}
    with closing(open_cluster(cluster.address, "vliw", {}, print)) as executor:
        before = {name: sum(each.cpu_times()[:2]) for name, each in busy.items()}
        there = _round_trip(executor, size)
        spent = {name: sum(each.cpu_times()[:2]) - before[name] for name, each in busy.items()}
    yield Figure(f"Cluster overhead, with {size // 1000} kB of results", there - here, 20, "ms")
    for name, seconds in spent.items():
        yield Figure(f"The {name}'s CPU time for each", 1000 * seconds / _ROUND_TRIPS, None, "ms")


def _round_trip(executor: Executor, size: int) -> float:
    times = []
    for _ in range(_ROUND_TRIPS):
        started = time.perf_counter()
        executor.submit(bytes, size).result()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def _storing_milliseconds(folder: Path, evaluation: Evaluation) -> float:
    store = Store(folder / "store")
    job, started = store.jobs.enqueue("optimize", "vliw", {}, runner="here"), time.perf_counter()
    for number in range(_EVALUATIONS):
        files = {name: x + b" " * number for name, x in evaluation.artifacts.items()}  # All new.
        record = as_record(_PLAN, "search", None), evaluation.verdict.to_dict()
        store.results.record(job, *record, objective=1, job_seconds=0, files=files)
    return 1000 * (time.perf_counter() - started) / _EVALUATIONS
