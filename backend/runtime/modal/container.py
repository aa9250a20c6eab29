"""What runs in the container: the job, on a store of its own whose records it sends out."""

import itertools
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from backend.catalog import JOB_KINDS
from backend.runtime.executor import LocalExecutor
from backend.runtime.runner import JobRunner, this_process
from backend.telemetry.sampler import Sampler
from storage.files.inputs import InputFolder
from storage.records import Job, JobState, NewCandidate
from storage.store import Store
from storage.transfer.exporting import Packer, RowBatch

_REPORT_SECONDS = 1


@dataclass(frozen=True)
class RemoteJob:
    kind: str
    task: str
    settings: Mapping[str, object]
    candidate: NewCandidate | None
    files: Mapping[str, bytes]
    outputs: str
    """The folder for checkpoints and models."""


@dataclass(frozen=True)
class Report:
    container: str
    number: int
    job: Job
    batches: list[RowBatch]


def run_remote_job(remote: RemoteJob) -> Iterator[Report]:
    """The last report is of a job that has ended."""
    InputFolder.from_environment().unpack(remote.files)
    quick, ending = JOB_KINDS[remote.kind].quick, threading.Event()
    # SQLite must not lie on a volume.
    with tempfile.TemporaryDirectory() as scratch, closing(LocalExecutor(quick=quick)) as executor:
        store = Store(Path(remote.outputs), f"sqlite:///{scratch}/store.db")
        job = store.jobs.enqueue(
            remote.kind, remote.task, remote.settings, remote.candidate, runner=this_process()
        )
        runner, packer = JobRunner(store, job, executor), Packer(store, job.id)
        runner.start()
        sampling = Sampler(store).start(ending)
        try:
            container = uuid.uuid4().hex
            for number in itertools.count():
                is_last = runner.wait(_REPORT_SECONDS)
                now, batches = store.jobs.get(job.id), packer.pack(store.jobs.attempts(job.id))
                yield Report(container, number, now, [*batches])
                if is_last:
                    return
        finally:
            runner.halt(JobState.INTERRUPTED)
            ending.set()
            runner.wait()
            sampling.join(_REPORT_SECONDS)
