"""Fills a store as weeks of work would. Its verdicts are copies of a real one."""

import json
import math
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from backend.service.request import Request
from backend.training.summary import FUNNEL
from benchmarks.telemetry import fill_a_week
from kernelforge import evaluate
from storage.records import Job, JobState, NewCandidate, Step
from storage.schema import LEVELS
from storage.store import Store

_SEARCHES, _POINTS_A_VERDICT, _VERDICTS_A_STEP = 200, 10, 50
_PLAN = json.dumps({"vectorize": True})
_NUMBERS = "WITH RECURSIVE n(i) AS (SELECT :first UNION ALL SELECT i + 1 FROM n WHERE i < :last) "
_ROWS = (
    """INSERT INTO candidates (id, job_id, proposer, digest, created_at, entry, files)
    SELECT i, :job, 'search', hex(randomblob(32)), :now, 'plan.json', :files FROM n""",
    """INSERT INTO verdicts (candidate_id, job_id, task, variant, status, objective, reward,
        replayed, job_seconds, created_at, data)
    SELECT i, :job, 'vliw', :variant, 'correct',
        1200 + abs(random() % 900) + 1e5 / (i - :first + 1),
        1, FALSE, i - :first, :now - :last + i, :data FROM n""",
    f"""INSERT INTO metrics (job_id, name, step, value, created_at)
    SELECT :job, 'metric ' || value, i, random(), :now
    FROM n, json_each('{list(range(_POINTS_A_VERDICT))}')""",
    """INSERT INTO tallies VALUES (:job, 'vliw', :variant, 'correct', :last - :first + 1)""",
)


class LargeStore:
    """Half of its verdicts are one running search's, and most others one ended search's."""

    def __init__(self, home: Path, verdicts: int) -> None:
        self.store, self._verdict = Store(home), evaluate("vliw", _PLAN).to_dict()
        small = verdicts // 10 // _SEARCHES
        sizes = [*[small] * _SEARCHES, verdicts // 2 - small * _SEARCHES, verdicts // 2]
        self._training = self._train(verdicts // _VERDICTS_A_STEP)
        jobs = [self._search(sum(sizes[:place]) + 1, size) for place, size in enumerate(sizes)]
        *ended, self.running = jobs
        for job in ended:
            self.store.jobs.end(job, JobState.FINISHED)
        self._seconds, self._devices = float(sizes[-1]), fill_a_week(self.store)

    def add_verdict(self) -> None:
        self._seconds += 1
        self.store.results.record(
            self.running,
            NewCandidate("plan.json", {"plan.json": _PLAN}, str(self._seconds), "search"),
            self._verdict,
            objective=1600 + 300 * math.sin(self._seconds),
            job_seconds=self._seconds,
            files={},
        )

    @contextmanager
    def at_work(self, verdicts_a_second: float) -> Iterator[None]:
        """Keeps the running search and the training alive."""
        ending = threading.Event()

        def work() -> None:
            while not ending.wait(1 / (verdicts_a_second or 1)):
                self._beat()
                if verdicts_a_second:
                    self.add_verdict()

        self._beat()
        (thread := threading.Thread(target=work)).start()
        try:
            yield
        finally:
            ending.set()
            thread.join()

    def end(self) -> None:
        for job in (self.running, self._training):
            self.store.jobs.end(job, JobState.FINISHED)

    def _beat(self) -> None:
        reading = dict.fromkeys((*LEVELS, "joules"), 2 + math.sin(time.time())) | {"throttle": 4}
        self.store.telemetry.add(int(time.time()), dict.fromkeys(self._devices, reading))
        for job in (self.running, self._training):
            self.store.jobs.heartbeat(job, elapsed_seconds=self._seconds, progress=0.5, message="")

    def _search(self, first: int, count: int) -> Job:
        settings = Request("optimize", "vliw", {}).settings
        job = self.store.jobs.enqueue("optimize", "vliw", settings, runner="here:1")
        values = {"job": job.id, "first": first, "last": first + count - 1, "now": time.time()}
        texts = {"files": json.dumps({"plan.json": _PLAN}), "data": json.dumps(self._verdict)}
        with closing(sqlite3.connect(str(self.store.database))) as database, database:
            database.execute("PRAGMA cache_size = -1000000")
            for statement in _ROWS:
                named = values | texts | {"variant": self._verdict["variant"]}
                database.execute(_NUMBERS + statement, named)
            database.execute(
                "UPDATE stints SET started_at = started_at - ? WHERE job_id = ?", (count, job.id)
            )
        return job

    def _train(self, steps: int) -> Job:
        job = self.store.jobs.enqueue(
            "train", "vliw", Request("train", "vliw", {}).settings, runner="here:1"
        )
        run = self.store.runs.take_over(job, "long", None)
        completion = {
            "text": _PLAN,
            "reward": 1,
            "message": "",
            "status": "correct",
            "candidate": None,
        }
        names = "reward", "reward_spread", "best", "median", "loss", "kl", "entropy", "length"
        counts = dict.fromkeys(("episodes", "judged", "distinct", "seconds", *FUNNEL), 8)
        for number in range(1, steps + 1):
            metrics = counts | dict.fromkeys(names, 2 + math.sin(number))
            self.store.runs.add_step(
                job, run, Step(job.id, "grpo", number, metrics), [completion] * 8
            )
        return job
