"""Checks a request for work, and puts it in the queue."""

import os
import socket
from collections.abc import Mapping

from backend.catalog import job_settings
from storage.records import Job, NewCandidate
from storage.store import Store
from verification.candidate import Candidate

PERSON = "person"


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


def as_record(candidate: Candidate, proposer: str, parent_id: int | None) -> NewCandidate:
    return NewCandidate(
        candidate.entry, dict(candidate.files), candidate.digest, proposer, parent_id
    )


def this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"
