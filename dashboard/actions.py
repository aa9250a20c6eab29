"""Everything that a page can change. Access is checked here, not only by disabling buttons."""

import functools
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, ParamSpec, TypeVar

from backend import demo
from backend.optimize.llm.options import ADMIN_URL
from backend.recordings.reading import import_recording
from backend.runtime.dask.options import ClusterOptions
from backend.runtime.modal.options import CloudOptions
from backend.runtime.processes import start_module
from backend.service import submission
from backend.training.finetune.options import ToolOptions
from backend.training.options import AdminOptions
from dashboard import access
from dashboard.session import open_store
from dashboard.widgets.text import refusal_toast
from storage.errors import StoreError
from storage.records import Job
from verification.core.candidate import Candidate
from verification.core.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

_WORKER_START_SECONDS = 15
# Only a command line can have a key sent to a URL, upload a model, run outside code or spend money.
_OPERATORS_OPTIONS = (AdminOptions, ToolOptions, ClusterOptions, CloudOptions)
_BARRED = (ADMIN_URL, *(name for model in _OPERATORS_OPTIONS for name in vars(model())))

# Shared by all visitors. A worker lives as long as its entry here, and so as long as the dashboard.
_started_workers: dict[subprocess.Popen[bytes], float] = {}
_one_at_a_time = threading.Lock()


def _action(change: Callable[P, R]) -> Callable[P, R | None]:
    """A refusal shows as a toast, and the result is None."""

    @functools.wraps(change)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        if not (refusal := access.refusal()):
            try:
                return change(*args, **kwargs)
            except (InputError, StoreError) as error:
                refusal = str(error)
        refusal_toast(refusal)
        return None

    return guarded


@_action
def submit(
    kind: str,
    task: str,
    settings: Mapping[str, object],
    candidate: Candidate | None,
    parent_id: int | None,
) -> Job:
    """The second half of a double click gets the job of the first, whose run may still be here."""
    request = open_store(), kind, task, {**settings, **dict.fromkeys(_BARRED)}, candidate
    with _one_at_a_time:
        return submission.active_twin(*request) or submission.submit(
            *request, parent_id=parent_id, needs_sandbox=access.is_remote()
        )


def run_demo() -> None:
    for request in demo.requests():
        if not submit(*request, None):
            return


@_action
def import_job(file: IO[bytes], name: str) -> Job:
    return import_recording(open_store(), file, name)


@_action
def keep_files(option: str, uploads: Mapping[str, bytes]) -> Path:
    """Returns the value for the option."""
    with tempfile.TemporaryDirectory() as folder:
        paths = []
        for name, content in uploads.items():  # The names come from the browser.
            paths.append(Path(folder, re.sub(r"[^\w .-]", "_", name)[-100:].lstrip(".") or option))
            paths[-1].write_bytes(content)
        return submission.keep_files(open_store().inputs, option, *paths)


@_action
def stop(*job_ids: int) -> None:
    for job_id in job_ids:
        open_store().jobs.stop(job_id)


@_action
def resume(job_id: int) -> None:
    open_store().jobs.resume(job_id, needs_sandbox=access.is_remote())


@_action
def start_worker() -> None:
    with _one_at_a_time:
        if not worker_is_starting():
            _started_workers[start_module("backend.runtime.worker")] = time.monotonic()


def worker_is_starting() -> bool:
    return any(
        process.poll() is None and time.monotonic() - started < _WORKER_START_SECONDS
        for process, started in _started_workers.copy().items()
    )
