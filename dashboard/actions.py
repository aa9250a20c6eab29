"""Everything that a page can change. The service checks each, whichever buttons are disabled."""

import functools
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import IO, Concatenate, ParamSpec, TypeVar

from backend import demo
from backend.diagnostics import Error
from backend.recordings.reading import import_recording
from backend.runtime.processes import start_module
from backend.service.permissions import allowed_options
from backend.service.request import Request
from backend.service.service import Service
from dashboard import access
from dashboard.session import open_store
from dashboard.widgets.text import in_words_of_the_page, refusal_toast
from storage.errors import StoreError
from storage.queries.deletion import Deletion
from storage.records import Job
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.options import Option

P = ParamSpec("P")
R = TypeVar("R")

_WORKER_START_SECONDS = 15
# Shared by all visitors. A worker lives as long as its entry here, and so as long as the dashboard.
_started_workers: dict[subprocess.Popen[bytes], float] = {}
_one_at_a_time = threading.Lock()


def _action(change: Callable[Concatenate[Service, P], R]) -> Callable[P, R | None]:
    """Gives `change` the visitor's service. A refusal shows as a toast, and the result is None."""

    @functools.wraps(change)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R | None:
        try:
            service = Service(open_store(), access.visitor())
            service.require_permission()
            return change(service, *args, **kwargs)
        except (InputError, StoreError) as error:
            refusal_toast(in_words_of_the_page(str(error)))
            return None

    return guarded


@_action
def submit(
    service: Service,
    kind: str,
    task: str,
    settings: Mapping[str, object],
    candidate: Candidate | None = None,
    parent_id: int | None = None,
) -> Job:
    """Settings may be those of a job that the admin started. What only they may set is dropped."""
    allowed = allowed_options(kind, task) or ()
    own = {name: value for name, value in settings.items() if name in allowed}
    return service.submit(Request(kind, task, own, candidate, parent_id))


@_action
def diagnose(service: Service, candidate: Candidate) -> "Future[list[Error]]":
    return service.diagnose(candidate)


@_action
def run_demo(service: Service) -> None:
    demo.start(service)


@_action
def import_job(service: Service, file: IO[bytes], name: str) -> Job:
    return import_recording(service.store, file, name)


@_action
def keep_files(service: Service, option: Option, uploads: Mapping[str, bytes]) -> Path:
    return service.keep_uploads(option, uploads)


@_action
def stop(service: Service, *job_ids: int) -> None:
    for job_id in job_ids:
        service.stop(job_id)


@_action
def resume(service: Service, job_id: int) -> None:
    service.resume(job_id)


@_action
def delete(service: Service, job_id: int) -> Deletion:
    return service.delete([job_id])


@_action
def start_worker(_: Service) -> None:
    with _one_at_a_time:
        if not worker_is_starting():
            _started_workers[start_module("backend.runtime.worker")] = time.monotonic()


def worker_is_starting() -> bool:
    return any(
        process.poll() is None and time.monotonic() - started < _WORKER_START_SECONDS
        for process, started in _started_workers.copy().items()
    )
