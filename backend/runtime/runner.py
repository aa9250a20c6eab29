"""Runs one claimed job to its end, sending heartbeats all the while."""

import logging
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress

from backend.runtime.context import JobContext, JobHaltedError
from backend.runtime.errors import JobFailedError
from backend.runtime.executor import Executor
from backend.runtime.placement import run_in_its_place
from storage.errors import ClaimLostError, StoreError
from storage.records import Job, JobState
from storage.store import Store
from verification.core.errors import InputError

# A heartbeat also brings back the stop flag, so this is how soon a Stop is noticed.
_HEARTBEAT_SECONDS = 0.4

_log = logging.getLogger(__name__)


class JobRunner:
    def __init__(
        self,
        store: Store,
        job: Job,
        executor: Executor,
        work: Callable[[JobContext], None] | None = None,
    ) -> None:
        """`work` stands in for what the job's kind would do."""
        self._given_work = work
        self.context = JobContext(store, job, executor)
        self._done = threading.Event()
        self.store_error: StoreError | None = None
        """Why its end could not be recorded."""

    def halt(self, state: JobState) -> None:
        """From any thread: end the job soon, in this state."""
        self.context.halt(state)

    def run(self) -> None:
        context = self.context
        heart = threading.Thread(target=self._keep_beating, daemon=True)
        heart.start()
        try:
            try:
                state = self._work()
            finally:
                self._done.set()
                heart.join()
            self._beat()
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
            (self._given_work or run_in_its_place)(context)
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

    def _keep_beating(self) -> None:
        while not self._done.wait(_HEARTBEAT_SECONDS):
            with suppress(StoreError):  # A busy or restarting database gets the next one.
                try:
                    if self._beat():
                        self.halt(JobState.STOPPED)
                except ClaimLostError:
                    self.halt(JobState.INTERRUPTED)

    def _beat(self) -> bool:
        context = self.context
        return context.store.jobs.heartbeat(
            context.job,
            elapsed_seconds=context.elapsed_seconds,
            progress=context.progress,
            message=context.message,
        )
