"""What a running job can do: evaluate, record, log and report progress."""

import threading
import time
from collections.abc import Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

from backend.catalog import open_task
from backend.runtime.evaluation import Evaluation, evaluate_with_artifacts
from backend.runtime.executor import Executor
from backend.runtime.records import as_candidate
from backend.tasks.hardware import GPU_MODEL, label_in
from backend.tasks.kit import TaskKit
from storage.records import Job, JobState, NewCandidate
from storage.store import Store
from verification.core.task import Watch, unwatched
from verification.core.verdict import Verdict

R = TypeVar("R")

_POLL_SECONDS = 0.1


class JobHaltedError(Exception):
    """Unwinds a job that has been told to stop."""


class JobContext:
    def __init__(self, store: Store, job: Job, executor: Executor) -> None:
        self.store = store
        self.job = job
        self.executor = executor
        self.progress = job.progress
        self.message = job.message
        self.halted_as: JobState | None = None
        self.begin()

    def begin(self) -> None:
        """Start the clock, in the thread that does the job's work."""
        self._waited = partial(self.store.database.waits.seconds_of, threading.current_thread())
        self._started = time.monotonic() - self._waited()

    @cached_property
    def kit(self) -> TaskKit:
        return open_task(self.job.task, self.job.settings)

    @property
    def elapsed_seconds(self) -> float:
        """Over all attempts, without the time spent waiting for the database."""
        return self.job.elapsed_seconds + time.monotonic() - self._waited() - self._started

    def halt(self, state: JobState) -> None:
        """From any thread: make the job's next wait raise `JobHaltedError`."""
        self.halted_as = self.halted_as or state

    def check_halt(self) -> None:
        if self.halted_as:
            raise JobHaltedError

    def note_gpu(self, label: str) -> None:
        """Before the work: pages and prompts on any host then know what it runs on."""
        if label_in(self.job.settings) != label:
            self.store.jobs.amend(self.job, {GPU_MODEL: label})
            self.job = replace(self.job, settings={**self.job.settings, GPU_MODEL: label})

    def log(self, text: str) -> None:
        self.store.journal.log(self.job.id, text)

    def start_evaluating(
        self, candidate: NewCandidate, watch: Watch = unwatched
    ) -> Future[Evaluation]:
        request = self.job.task, self.job.settings, as_candidate(candidate)
        if watch is unwatched:
            return self.executor.submit(evaluate_with_artifacts, *request)
        return self.executor.submit_watched(watch, evaluate_with_artifacts, *request)

    def wait_briefly(self, futures: Collection[Future[R]]) -> set[Future[R]]:
        """The futures that are done, perhaps none."""
        self.check_halt()
        if not futures:
            time.sleep(_POLL_SECONDS)
        return wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done

    def result_of(self, future: Future[R]) -> R:
        while not self.wait_briefly([future]):
            continue
        if self.halted_as and future.exception():
            raise JobHaltedError  # A shutdown that halts us may have hit its process too.
        return future.result()

    def record(self, candidate: NewCandidate, done: Future[Evaluation]) -> tuple[int, Verdict]:
        """Store a finished evaluation. Returns the candidate's id and its verdict."""
        evaluation = self.evaluation_of(done)
        return self.keep(candidate, evaluation), evaluation.verdict

    def evaluation_of(self, done: Future[Evaluation]) -> Evaluation:
        if not (error := done.exception()):
            return done.result()
        self.check_halt()  # A shutdown that halts us may have hit its process too.
        return Evaluation(self.kit.task.not_evaluated(f"the evaluating process failed: {error}"))

    def keep(
        self, candidate: NewCandidate, evaluation: Evaluation, *, overturns: int | None = None
    ) -> int:
        return self.store.results.record(
            self.job,
            candidate,
            evaluation.verdict.to_dict(),
            objective=self.kit.task.objective.of(evaluation.verdict),
            job_seconds=self.elapsed_seconds,
            files=evaluation.artifacts,
            overturns=overturns,
        )
