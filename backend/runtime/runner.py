"""Runs one claimed job to its end, sending heartbeats all the while."""

import logging
import os
import socket
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from backend.catalog import JOB_KINDS, open_task_here, with_files_here
from backend.runtime.context import JobContext, JobHaltedError
from backend.runtime.errors import JobFailedError
from backend.runtime.executor import Executor
from backend.tasks.hardware import label_of
from storage.errors import ClaimLostError, StoreError
from storage.records import Job, JobState
from storage.store import Store
from verification.core.errors import InputError
from verification.cuda.task import gpu_of

Work = Callable[[JobContext], None]

# A heartbeat also brings back the stop flag, so this is how soon a Stop is noticed.
_HEARTBEAT_SECONDS = 0.4

_log = logging.getLogger(__name__)


def this_process() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def run_here(context: JobContext, work: Work | None = None) -> None:
    """Do what the job's kind does, or `work`, on this machine."""
    job = context.job
    if job.task:
        context.note_gpu(label_of(gpu_of(open_task_here(job.task, job.settings).task)))
    (work or JOB_KINDS[job.kind].load())(context)


class JobRunner:
    def __init__(
        self,
        store: Store,
        job: Job,
        executor: Executor,
        work: Work = run_here,
    ) -> None:
        self._do_work = work
        self._thread = threading.Thread(target=self.run, daemon=True)
        self.context = JobContext(store, job, executor)
        self._done = threading.Event()
        self.store_error: StoreError | None = None
        """Why its end could not be recorded."""

    def start(self) -> "JobRunner":
        """Run the job in a thread of its own."""
        self._thread.start()
        return self

    def wait(self, seconds: float | None = None) -> bool:
        """Returns whether a job that was started has ended."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def halt(self, state: JobState) -> None:
        """From any thread: end the job soon, in this state."""
        self.context.halt(state)

    def run(self) -> None:
        context = self.context
        context.begin()
        heartbeats = threading.Thread(target=self._send_heartbeats, daemon=True)
        heartbeats.start()
        try:
            try:
                state = self._work()
            finally:
                self._done.set()
                heartbeats.join()
            self._send_heartbeat()
            context.log(f"The job {'was ' if context.halted_as is state else ''}{state}.")
            context.store.jobs.end(context.job, state)
        except StoreError as error:
            # Without its heartbeat the job will show as interrupted, which is the truth.
            self.store_error = error
            _log.warning("Job %s could not record its end: %s", context.job.id, error)
        finally:
            context.executor.cancel()

    def _work(self) -> JobState:
        context, job = self.context, self.context.job
        try:
            context.log(f"{'Resumed' if job.attempt > 1 else 'Started'} on {job.runner}.")
            context.job = replace(job, settings=with_files_here(job.settings))
            for value in context.job.settings.values():
                context.store.inputs.check(str(value))
            self._do_work(context)
        except JobHaltedError:
            return context.halted_as or JobState.STOPPED
        except ClaimLostError:
            raise
        except (JobFailedError, InputError, StoreError) as error:
            context.message = str(error)
            context.log(context.message)
            return JobState.FAILED
        except Exception as error:
            context.message = str(error) or repr(error)
            context.log(traceback.format_exc())
            return JobState.FAILED
        context.progress = 1
        return JobState.FINISHED

    def _send_heartbeats(self) -> None:
        while not self._done.wait(_HEARTBEAT_SECONDS):
            with suppress(StoreError):  # A busy or restarting database gets the next one.
                try:
                    if self._send_heartbeat():
                        self.halt(JobState.STOPPED)
                except ClaimLostError:
                    self.halt(JobState.INTERRUPTED)

    def _send_heartbeat(self) -> bool:
        context = self.context
        return context.store.jobs.heartbeat(
            context.job,
            elapsed_seconds=context.elapsed_seconds,
            progress=context.progress,
            message=context.message,
        )
