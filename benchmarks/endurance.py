"""Real workers in a crowd, and under fire."""

import random
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

import psutil

from backend.service.request import Request
from backend.service.service import Service
from benchmarks.figure import Figure
from benchmarks.product import KERNELFORGE, UP_WITHOUT_WORKER, environment_for, running_product
from benchmarks.viewer import watching
from storage.records import JobState, Result
from storage.store import Store
from verification.core.candidate import Candidate
from verification.tasks.vliw.task import starters

_SMALL = {"shape": "3,16,6"}
_LOOP: Candidate = starters()["Scalar loop (snippet)"]
_PATIENCE_SECONDS, _ENDING_SECONDS = 900, 10


def measure_endurance(folder: Path) -> Iterator[Figure]:
    yield Figure("32 workers at once: faults", len(crowd(folder / "crowd", 32, 96)), 1, "")
    yield Figure("50 kills: lost records and strays", len(kills(folder / "kills", 50)), 1, "")


def crowd(home: Path, workers: int, jobs: int) -> list[str]:
    """Returns the faults. The file is new, and a viewer reads it from the start."""
    home.mkdir()
    with (home / "log").open("w") as log:
        started = [_start_worker(home, stderr=log) for _ in range(workers)]
    try:
        with (
            running_product(home, UP_WITHOUT_WORKER) as product,
            watching(product.url, ["jobs"]),
        ):
            store, deadline = Store(home), time.monotonic() + _PATIENCE_SECONDS
            for _ in range(jobs):
                Service(store).submit(Request("evaluate", "vliw", _SMALL, _LOOP))
            while store.jobs.newest(1, active=True) and time.monotonic() < deadline:
                time.sleep(1)
        faults = [f"worker {each.pid} ended" for each in started if each.poll() is not None]
    finally:
        for each in started:
            each.kill()
            each.wait()
    said = (home / "log").read_text().splitlines()
    faults += [line for line in said if "locked" in line or "Traceback" in line]
    outcomes = (
        (x.id, x.state, x.attempt, len(store.results.of_job(x.id))) for x in store.jobs.newest(jobs)
    )
    return faults + [str(each) for each in outcomes if each[1:] != (JobState.FINISHED, 1, 1)]


def kills(home: Path, count: int) -> list[str]:
    """Returns the faults. A record is acknowledged once a reader has seen it."""
    store, chance, faults, seen = Store(home), random.Random(0), [], set[Result]()
    for turn in range(1, count + 1):
        worker = _start_worker(home, stderr=subprocess.DEVNULL)
        jobs = [
            Service(store).submit(Request(kind, "vliw", _SMALL, _LOOP))
            for kind in ("optimize", "evaluate")
        ]
        time.sleep(chance.uniform(0.3, 5))
        deadline = time.monotonic() + (60 if turn == count and not seen else 0)
        while time.monotonic() < deadline and not store.results.of_job(jobs[1].id):
            time.sleep(0.1)  # On a busy machine every kill could come before the first verdict.
        family = psutil.Process(worker.pid).children(recursive=True)
        seen |= {each for job in jobs for each in store.results.of_job(job.id)}
        if family and chance.random() < 0.5:
            with suppress(psutil.NoSuchProcess):
                chance.choice(family).kill()
        worker.kill()
        worker.wait()
        faults += [f"a stray: {each}" for each in _strays(home)]
        for job in (each for each in jobs if store.jobs.get(each.id).state is JobState.QUEUED):
            store.jobs.stop(job.id)
    kept = {each for job in store.jobs.newest(2 * count) for each in store.results.of_job(job.id)}
    assert seen, "no kill came after a verdict"
    for each in (each for each in kept if each.status == "correct"):
        store.artifacts.read(each.candidate_id, "program.json")
    with closing(sqlite3.connect(str(store.database))) as database:
        faults += [x for (x,) in database.execute("PRAGMA integrity_check") if x != "ok"]
    return faults + [f"lost: {each}" for each in seen - kept]


def _start_worker(home: Path, stderr: IO[str] | int) -> subprocess.Popen[bytes]:
    return subprocess.Popen([KERNELFORGE, "worker"], env=environment_for(home), stderr=stderr)


def _strays(home: Path) -> list[list[str]]:
    """Those that still have this home, and those of any sandbox that has lost its parent."""
    deadline = time.monotonic() + _ENDING_SECONDS
    while True:
        found = [
            each.info["cmdline"]
            for each in psutil.process_iter(["cmdline", "environ", "ppid"])
            if each.pid != psutil.Process().pid
            and (
                (each.info["environ"] or {}).get("KERNELFORGE_HOME") == str(home)
                or (
                    each.info["ppid"] == 1
                    and "verification/" in " ".join(each.info["cmdline"] or ())
                )
            )
        ]
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.1)
