"""Checks each request against who is asking, and then queues it or runs it."""

import pkgutil
import re
import tempfile
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from backend.catalog import JOB_KINDS, kind_named
from backend.diagnostics import Error, errors_of
from backend.runtime.executor import Executor, LocalExecutor
from backend.runtime.modal.options import is_on_modal
from backend.runtime.placement import check_place, run_in_its_place
from backend.runtime.records import as_record
from backend.runtime.runner import JobRunner, Work, this_process
from backend.service.permissions import Visitor, allowed_options
from backend.service.request import Request
from backend.tasks.hardware import GPU_MODEL
from storage.queries.deletion import Deletion
from storage.records import PERSON, Job, JobState
from storage.store import Store
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.options import Option

_COMPARED_JOBS, _POLL_SECONDS = 20, 0.03
_one_at_a_time, _diagnosing = threading.Lock(), ThreadPoolExecutor(1)


def can_resume(job: Job) -> bool:
    return bool(kind_named(job.kind).implementation)


class Service:
    """Every method raises `InputError` for what it refuses."""

    def __init__(self, store: Store, visitor: Visitor | None = None) -> None:
        """With no `visitor`, it is the admin who asks."""
        self.store, self._visitor = store, visitor
        self._needs_sandbox = bool(visitor and visitor.is_remote)
        self._checked: list[Request] = []

    def submit(self, request: Request) -> Job:
        """Queue a job for a worker. A visitor's double click gets the job of the first click."""
        with _one_at_a_time:
            self._authorize(request)
            if not JOB_KINDS[request.kind].implementation:
                raise InputError(f"no worker can run a job of the kind {request.kind}")
            return (self._visitor and self._active_twin(request)) or self._enqueue(request, None)

    def claim(self, request: Request) -> Job:
        """Make a job that this process is to run, and that no worker sees."""
        return self._enqueue(request, this_process())

    @contextmanager
    def running(
        self, job: Job, executor: Executor | None = None, work: Work | None = None
    ) -> Iterator[JobRunner]:
        """Run a claimed job in a thread. Leaving the block interrupts it, if it has not ended.

        With no `executor`, it gets its own. `work` is for a kind with no implementation.
        """
        with ExitStack() as cleanup:
            own = LocalExecutor(quick=JOB_KINDS[job.kind].quick)
            executor = executor or cleanup.enter_context(closing(own))
            place = partial(run_in_its_place, work=work)
            runner = JobRunner(self.store, job, executor, place).start()
            try:
                yield runner
            finally:
                runner.halt(JobState.INTERRUPTED)
                runner.wait()

    def check(self, request: Request) -> None:
        """Refuse now what would make the job fail, and keep copies of the files that it names."""
        if request in self._checked:
            return
        self._authorize(request)
        if not self._visitor:  # A page must not wait for a cluster to answer.
            request.settings |= check_place(request.kind, request.task, request.settings)
        request.keep_files(self.store.inputs)
        if request.task:
            request.fit_to_candidate()
        kind, *others = request.entries
        # What the kind's own check asks for is the container's to have.
        for entry in others if is_on_modal(request.settings) else (kind, *others):
            if entry.check:
                pkgutil.resolve_name(entry.check)(self.store, request)
        if request.task:
            request.kit.read_inputs()
        self._checked.append(request)

    def wait(self, job_id: int, seconds: float = float("inf")) -> Job:
        """The job once it has ended, or as it is after so long."""
        deadline = time.monotonic() + seconds
        while (job := self.store.jobs.get(job_id)).state.active and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        return job

    def stop(self, job_id: int) -> Job:
        self.require_permission()
        return self.store.jobs.stop(job_id)

    def resume(self, job_id: int, *, here: bool = False) -> Job:
        """Queue the job again; or with `here`, claim it for this process."""
        self.require_permission()
        if not ((job := self.store.jobs.get(job_id)).is_recording or can_resume(job)):
            raise InputError(f"job {job_id} was an agent's, and ended with its connection")
        runner = this_process() if here else None
        return self.store.jobs.resume(job_id, runner=runner, needs_sandbox=self._needs_sandbox)

    def delete(self, job_ids: Collection[int]) -> Deletion:
        self.require_permission()
        return self.store.deletions.delete(job_ids)

    def keep_uploads(self, option: Option, uploads: Mapping[str, bytes]) -> Path:
        """Check and keep the files for a file option. Returns its value."""
        self.require_permission()
        with tempfile.TemporaryDirectory() as folder:
            paths = []
            for name, content in uploads.items():  # The names are the visitor's.
                plain = re.sub(r"[^\w .-]", "_", name)[-100:].lstrip(".") or option.name
                paths.append(Path(folder, plain))
                paths[-1].write_bytes(content)
            return self.store.inputs.keep(option.read_files(*paths))

    def diagnose(self, candidate: Candidate) -> "Future[list[Error]]":
        """One compiler at a time serves everybody who is typing."""
        self.require_permission()
        return _diagnosing.submit(errors_of, candidate)

    def require_permission(self) -> None:
        if self._visitor and (refusal := self._visitor.refusal):
            raise InputError(refusal)

    def _authorize(self, request: Request) -> None:
        self.require_permission()
        if not self._visitor:
            return
        if (allowed := allowed_options(request.kind, request.task)) is None:
            raise InputError(f"only a command line can start a {request.kind} job")
        for option in request.options:
            if (value := request.settings[option.name]) in (None, option.default):
                continue
            if option.name not in allowed:
                raise InputError(f"only a command line can set {option.name}")
            if option.is_file and not self.store.inputs.holds(Path(str(value))):
                raise InputError(f"only a command line can name a file for {option.name}")

    def _enqueue(self, request: Request, runner: str | None) -> Job:
        self.check(request)
        given = (
            as_record(request.candidate, PERSON, request.parent_id) if request.candidate else None
        )
        return self.store.jobs.enqueue(
            *(request.kind, request.task, request.settings, given),
            runner=runner,
            needs_sandbox=self._needs_sandbox,
        )

    def _active_twin(self, request: Request) -> Job | None:
        """A job that is about to do, or is doing, exactly this."""
        store, unset = self.store, {GPU_MODEL: None}  # Its runner sets that.
        wanted = [request.candidate.digest] if request.candidate else []
        jobs = store.jobs.newest(_COMPARED_JOBS, kind=request.kind, task=request.task, active=True)
        for job in jobs:
            if {**job.settings, **unset} == request.settings | unset and not job.stop_requested:
                given = store.results.candidates_of(job.id, proposer=PERSON)
                if [each.digest for each in given] == wanted:
                    return job
        return None
