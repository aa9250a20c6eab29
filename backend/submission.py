"""Checks a request for work, and puts it in the queue."""

import os
import socket
from collections.abc import Mapping

from backend.catalog import job_settings
from backend.records import as_record
from storage.records import Job
from storage.store import Store
from verification.candidate import Candidate

PERSON = "person"

_COMPARED_JOBS = 20


def submit(
    store: Store,
    kind: str,
    task: str,
    settings: Mapping[str, object],
    candidate: Candidate | None = None,
    *,
    parent_id: int | None = None,
    run_here: bool = False,
) -> Job:
    """With `run_here` the job is claimed for this process, before any worker can see it."""
    checked = job_settings(kind, task, settings)
    given = as_record(candidate, PERSON, parent_id) if candidate else None
    return store.jobs.enqueue(
        kind, task, checked, given, runner=this_process() if run_here else None
    )


def active_twin(
    store: Store, kind: str, task: str, settings: Mapping[str, object], candidate: Candidate | None
) -> Job | None:
    """A job that is about to do, or is doing, exactly this."""
    checked = job_settings(kind, task, settings)
    for job in store.jobs.newest(_COMPARED_JOBS, kind=kind, task=task, active=True):
        if job.settings == checked and not job.stop_requested:
            given = [each.digest for each in store.results.candidates_of(job.id, proposer=PERSON)]
            if given == ([candidate.digest] if candidate else []):
                return job
    return None


def this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"
