"""Checks a request for work, and puts it in the queue."""

import os
import pkgutil
import socket
from collections.abc import Mapping
from pathlib import Path

from backend.catalog import job_entries, job_settings, resolve_task
from backend.option_files import read_option_files
from backend.records import as_record
from storage.records import Job
from storage.store import Store
from verification.candidate import Candidate
from verification.options import Setting, options_of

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
    task, settings = resolve_task(task, settings)
    checked = prepare(store, kind, task, settings, candidate)
    given = as_record(candidate, PERSON, parent_id) if candidate else None
    return store.jobs.enqueue(
        kind, task, checked, given, runner=this_process() if run_here else None
    )


def prepare(
    store: Store, kind: str, task: str, settings: Mapping[str, object], candidate: Candidate | None
) -> dict[str, Setting]:
    """The settings to store. What would make the job fail is refused now."""
    task, settings = resolve_task(task, settings)
    checked = job_settings(kind, task, settings)
    entries = job_entries(kind, task, checked)
    models = [model for entry in entries for model in entry.options]
    for option in (each for model in models for each in options_of(model)):
        if option.is_file and (path := checked[option.name]):
            checked[option.name] = str(keep_files(store, option.name, Path(str(path))))
    for check in filter(None, (entry.check for entry in entries)):
        pkgutil.resolve_name(check)(store, task, checked, candidate)
    return checked


def keep_files(store: Store, option: str, *paths: Path) -> Path:
    """Check what an option names, and copy it to where no later edit reaches it."""
    if store.inputs.holds(paths[0]):
        return paths[0]
    return store.inputs.keep(read_option_files(option, paths))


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
