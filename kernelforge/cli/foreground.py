"""Runs a job in the command's own process, and shows its progress on standard error."""

import signal
from contextlib import suppress
from dataclasses import replace

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from backend.catalog import JOB_KINDS
from backend.runtime.modal.options import is_on_modal
from backend.runtime.runner import JobRunner
from backend.service.service import Service
from kernelforge._text import plain
from storage.errors import ClaimLostError, StoreError
from storage.records import Job, JobState
from storage.store import Store

_REFRESH_SECONDS = 0.2


def run_in_foreground(service: Service, job: Job, *, log_to_stdout: bool = False) -> Job:
    """Ctrl-C stops the job, which keeps what it recorded. Returns the job as it ended."""
    store = service.store
    earlier = store.journal.lines(job.id, last=1)
    is_brief = JOB_KINDS[job.kind].quick and not is_on_modal(job.settings)
    with service.running(job) as runner:

        def halt(number: int, _: object) -> None:
            runner.halt(JobState.STOPPED if number == signal.SIGINT else JobState.INTERRUPTED)
            store.database.stop_waiting()

        signal.signal(signal.SIGINT, halt)
        signal.signal(signal.SIGTERM, halt)
        shown = None if is_brief else (earlier[0].id if earlier else 0)
        _show_progress(store, job, runner, shown, to_stderr=not log_to_stdout)
    if runner.store_error and not isinstance(runner.store_error, ClaimLostError):
        # What it recorded before can still be read, and written to --out.
        return replace(
            store.jobs.get(job.id), state=JobState.FAILED, message=str(runner.store_error)
        )
    return store.jobs.get(job.id)


def _show_progress(
    store: Store, job: Job, runner: JobRunner, shown: int | None, *, to_stderr: bool
) -> None:
    """`shown` is the id of the last log line not to print; None prints no log."""
    console = Console(stderr=to_stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    console.print(f"Job {job.id}: {job.title}")
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        row = bar.add_task("", total=1)
        running = True
        while running:
            running = not runner.wait(_REFRESH_SECONDS)
            with suppress(StoreError):  # The runner reports a store that is down.
                job = store.jobs.get(job.id)
                bar.update(row, completed=job.progress, description=plain(job.message))
                for line in store.journal.lines(job.id, after=shown) if shown is not None else ():
                    console.print(plain(line.text))
                    shown = line.id
