"""Checks a request for work, and puts it in the queue."""

import os
import pkgutil
import socket
from collections.abc import Iterable, Mapping
from pathlib import Path

from backend.catalog import Entry, job_entries, job_settings, resolve_task
from backend.option_files import read_option_files
from backend.runtime.modal.options import is_on_modal
from backend.runtime.records import as_record
from backend.tasks.hardware import GPU_MODEL
from storage.files.inputs import InputFolder
from storage.records import PERSON, Job
from storage.store import Store
from verification.core.candidate import Candidate
from verification.core.options import Setting, options_of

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
    needs_sandbox: bool = False,
) -> Job:
    """With `run_here` the job is claimed for this process, before any worker can see it."""
    task, settings = resolve_task(task, settings)
    checked = prepare(store, kind, task, settings, candidate)
    given = as_record(candidate, PERSON, parent_id) if candidate else None
    runner = this_process() if run_here else None
    return store.jobs.enqueue(
        kind, task, checked, given, runner=runner, needs_sandbox=needs_sandbox
    )


def prepare(
    store: Store, kind: str, task: str, settings: Mapping[str, object], candidate: Candidate | None
) -> dict[str, Setting]:
    """The settings to store. What would make the job fail is refused now."""
    task, settings = resolve_task(task, settings)
    checked = job_settings(kind, task, settings)
    entries = job_entries(kind, task, checked)
    checked |= kept_files(store.inputs, entries, checked)
    # What the kind's own check asks for is the container's to have.
    checking = entries[1:] if is_on_modal(checked) else entries
    for check in filter(None, (entry.check for entry in checking)):
        pkgutil.resolve_name(check)(store, task, checked, candidate)
    return checked


def kept_files(
    inputs: InputFolder, entries: Iterable[Entry], settings: Mapping[str, Setting]
) -> dict[str, str]:
    """The settings that name files, with the paths of their copies."""
    options = (x for entry in entries for model in entry.options for x in options_of(model))
    named = {each.name: settings[each.name] for each in options if each.is_file}
    return {name: str(keep_files(inputs, name, Path(str(x)))) for name, x in named.items() if x}


def keep_files(inputs: InputFolder, option: str, *paths: Path) -> Path:
    """Check what an option names, and copy it to where no later edit reaches it."""
    return paths[0] if inputs.holds(paths[0]) else inputs.keep(read_option_files(option, paths))


def active_twin(
    store: Store, kind: str, task: str, settings: Mapping[str, object], candidate: Candidate | None
) -> Job | None:
    """A job that is about to do, or is doing, exactly this."""
    checked = job_settings(kind, task, settings) | {GPU_MODEL: None}  # Its runner sets that.
    for job in store.jobs.newest(_COMPARED_JOBS, kind=kind, task=task, active=True):
        if {**job.settings, GPU_MODEL: None} == checked and not job.stop_requested:
            given = [each.digest for each in store.results.candidates_of(job.id, proposer=PERSON)]
            if given == ([candidate.digest] if candidate else []):
                return job
    return None


def this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"
