"""Judges many candidates, on every core. A run that was stopped goes on where it was."""

import hashlib
import json
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import typer

from backend.runtime.executor import usable_cores
from backend.runtime.records import verdict_of_evaluation
from backend.service.request import Request
from backend.service.service import Service
from kernelforge._text import plain
from kernelforge.ci.case import Case
from kernelforge.cli.output import ExitCode, write_whole
from storage.store import Store
from verification.core.errors import InputError
from verification.core.verdict import Status, Verdict
from verification.sandbox import confinement

_POLL_SECONDS = 0.2


class Submission(NamedTuple):
    name: str
    file: Path
    request: Callable[[], Request] | None
    """None if the candidate is missing. It may raise `InputError`."""


class Outcome(NamedTuple):
    case: Case
    verdict: Verdict | None = None


def judge_all(submissions: Sequence[Submission], identity: object) -> list[Outcome]:
    """In their order. `identity` is what makes a later command the same run."""
    if not confinement().active:
        print(confinement().detail, file=sys.stderr)
    if (outcomes := _Batch(repr(identity)).judge(submissions)) is None:
        print("Stopped. The same command goes on from here.", file=sys.stderr)
        raise typer.Exit(ExitCode.CTRL_C)
    return outcomes


class _Batch:
    """Until it has ended, a file in the store's folder lists the jobs that it has finished."""

    def __init__(self, name: str) -> None:
        self._service = Service(Store.from_environment())
        folder = self._service.store.home / "unfinished_runs"
        folder.mkdir(parents=True, exist_ok=True)
        self._list = folder / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.json"
        self._jobs: dict[str, int] = (
            json.loads(self._list.read_bytes()) if self._list.exists() else {}
        )
        self._stopping, self._lock = threading.Event(), threading.Lock()

    def judge(self, submissions: Sequence[Submission]) -> list[Outcome] | None:
        """None if it was stopped."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._stopping.set())
        if self._jobs:
            print(f"Going on with a run that has judged {len(self._jobs):,}.", file=sys.stderr)
        with ThreadPoolExecutor(usable_cores()) as threads:
            futures = [threads.submit(self._judge, each) for each in submissions]
            try:
                ended = filter(None, (future.result() for future in as_completed(futures)))
                for count, (case, _) in enumerate(ended, 1):
                    said = f"{plain(case.name)}: {case.facts['status']}"
                    print(f"[{count}/{len(futures)}] {said}", file=sys.stderr)
            finally:
                self._stopping.set()
        if len(outcomes := [x for each in futures if (x := each.result())]) < len(futures):
            return None
        self._list.unlink(missing_ok=True)
        return outcomes

    def _judge(self, submission: Submission) -> Outcome | None:
        name, file, request = submission
        if not request:
            return Outcome(
                Case(name, file, {"status": "missing", "message": "it has no candidate"})
            )
        try:
            return None if self._stopping.is_set() else self._judge_request(name, file, request())
        except (InputError, OSError) as error:
            return Outcome(Case(name, file, {"status": "unreadable", "message": str(error)}))

    def _judge_request(self, name: str, file: Path, request: Request) -> Outcome | None:
        service = self._service
        service.check(request)  # Its settings then name each file by its contents.
        key = hashlib.sha256(repr([name, request.settings, request.files]).encode()).hexdigest()
        job_id = self._jobs.get(key)
        if not (verdict := verdict_of_evaluation(service.store, job_id) if job_id else None):
            with service.running(job := service.claim(request)) as runner:
                while not (runner.wait(_POLL_SECONDS) or self._stopping.is_set()):
                    continue
            job_id, job = job.id, service.store.jobs.get(job.id)
            verdict = verdict_of_evaluation(service.store, job_id)
            if not verdict and self._stopping.is_set():
                return None
            ended = f"job {job_id} ended as {job.state}: {job.message}"
            verdict = verdict or request.kit.task.not_evaluated(ended)
            if verdict.status is not Status.NOT_EVALUATED:
                with self._lock:
                    self._jobs[key] = job_id
                    write_whole(self._list, json.dumps(self._jobs).encode())
        case = Case.of_verdict(name, file, verdict, request.files)
        return Outcome(replace(case, facts={**case.facts, "job": job_id}), verdict)
