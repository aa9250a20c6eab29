"""Runs a job in the command's own process, and shows its progress on standard error."""

import signal
import threading
from contextlib import closing, suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from backend.catalog import JOB_KINDS
from backend.runtime.executor import LocalExecutor
from backend.runtime.modal.options import is_on_modal
from backend.runtime.runner import JobRunner
from kernelforge.cli.output import plain
from storage.errors import ClaimLostError, StoreError
from storage.records import Job, JobState
from storage.store import Store

_REFRESH_SECONDS = 0.2


def run_in_foreground(store: Store, job: Job, *, log_to_stdout: bool = False) -> Job:
    """Ctrl-C stops the job, which keeps what it recorded. Returns the job as it ended."""
    quick = JOB_KINDS[job.kind].quick
    with closing(LocalExecutor(quick=quick)) as executor:
        runner = JobRunner(store, job, executor)

        def halt(number: int, _: object) -> None:
            runner.halt(JobState.STOPPED if number == signal.SIGINT else JobState.INTERRUPTED)
            store.database.stop_waiting()

        signal.signal(signal.SIGINT, halt)
        signal.signal(signal.SIGTERM, halt)
        thread = threading.Thread(target=runner.run)
        earlier = store.journal.lines(job.id, last=1)
        thread.start()
        try:
            is_brief = quick and not is_on_modal(job.settings)
            shown = None if is_brief else (earlier[0].id if earlier else 0)
            _show_progress(store, job, thread, shown, to_stderr=not log_to_stdout)
        finally:
            runner.halt(JobState.INTERRUPTED)
            thread.join()
    if runner.store_error and not isinstance(runner.store_error, ClaimLostError):
        raise runner.store_error
    return store.jobs.get(job.id)


def _show_progress(
    store: Store, job: Job, thread: threading.Thread, shown: int | None, *, to_stderr: bool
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
            thread.join(_REFRESH_SECONDS)
            running = thread.is_alive()
            with suppress(StoreError):  # The runner reports a store that is down.
                job = store.jobs.get(job.id)
                bar.update(row, completed=job.progress, description=plain(job.message))
                for line in store.journal.lines(job.id, after=shown) if shown is not None else ():
                    console.print(plain(line.text))
                    shown = line.id
