"""Checks a request for work, and puts it in the queue."""

import os
import socket
from collections.abc import Mapping
from pathlib import Path

from backend.catalog import job_entries, job_settings, open_task
from backend.llm.endpoint import find_endpoint
from backend.llm.options import ModelOptions
from backend.records import as_record
from backend.training.chat_data import chats_in
from backend.training.preparation import Preparation
from storage.records import Job
from storage.store import Store
from verification.candidate import Candidate, read_text
from verification.errors import InputError
from verification.options import Setting, options_of, read_options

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
    checked = prepare(store, kind, task, settings, candidate)
    given = as_record(candidate, PERSON, parent_id) if candidate else None
    return store.jobs.enqueue(
        kind, task, checked, given, runner=this_process() if run_here else None
    )


def prepare(
    store: Store, kind: str, task: str, settings: Mapping[str, object], candidate: Candidate | None
) -> dict[str, Setting]:
    """The settings to store. What would make the job fail is refused now."""
    checked = job_settings(kind, task, settings)
    models = [model for entry in job_entries(kind, task, checked) for model in entry.options]
    if ModelOptions in models:
        find_endpoint(read_options(ModelOptions, checked))
    elif kind == "optimize":
        open_task(task, checked).spaces(candidate)
    for option in (each for model in models for each in options_of(model)):
        if option.is_file and (path := checked[option.name]):
            checked[option.name] = str(keep_file(store, task, option.name, Path(str(path))))
    if kind == "train":
        Preparation(store, task, checked).warm_start()
    return checked


def keep_file(store: Store, task: str, option: str, path: Path) -> Path:
    """Check the file that an option names, and copy it to where no later edit reaches it."""
    if store.inputs.holds(path):
        return path
    if option == "data":
        chats_in(text := read_text(path), path.name)
        return store.inputs.keep(path.name, text.encode())
    if option == "prompt":
        if not (text := read_text(path).replace("\r\n", "\n").replace("\r", "\n")).strip():
            raise InputError(f"the prompt in {path.name} is empty")
        return store.inputs.keep(path.name, text.encode())
    return store.inputs.keep(path.name, open_task(task, {}).read_option(option, path))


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
