"""A worker: a process that claims jobs and runs them. Run as a module, it ends with its parent."""

import logging
import os
import signal
import socket
import threading
import uuid
from contextlib import suppress
from functools import partial

from backend.catalog import JOB_KINDS, PROPOSERS
from backend.runtime.dask.connection import address_for
from backend.runtime.dask.hosts import ClusterHosts
from backend.runtime.executor import LocalExecutor
from backend.runtime.placement import run_in_its_place
from backend.runtime.processes import when_parent_ends
from backend.runtime.runner import JobRunner, this_process
from backend.telemetry.sampler import Sampler
from storage.errors import StoreError
from storage.records import JobState
from storage.store import Store

# Two, so that one candidate in an endless loop does not hold up the next evaluation.
_QUICK_LANES = 2
# A search begins at once in these, while its other processes start. Each holds memory.
_WARM_PROCESSES = 2
_POLL_SECONDS = 0.1
_HEARTBEAT_SECONDS = 2

_log = logging.getLogger(__name__)


class Worker:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._id = uuid.uuid4().hex
        self._ending = threading.Event()
        self._runners: set[JobRunner] = set()

    def run(self) -> None:
        """Work until `end` is called. Jobs that are running then are left as interrupted."""
        lanes = [
            threading.Thread(target=self._serve, kwargs={"quick": quick})
            for quick in (*[True] * _QUICK_LANES, False)
        ]
        Sampler(self._store).start(self._ending)
        if address := address_for({}):
            Sampler(self._store, ClusterHosts(address)).start(self._ending)
        for lane in lanes:
            lane.start()
        try:
            self._heartbeat()
            next(iter(PROPOSERS.values())).load()  # Or the first search would wait for Optuna.
            while all(lane.is_alive() for lane in lanes):
                self._heartbeat()
                if self._ending.wait(_HEARTBEAT_SECONDS):
                    break
        finally:
            self.end()
            for lane in lanes:
                lane.join()
            with suppress(StoreError):
                self._store.workers.leave(self._id)

    def end(self) -> None:
        self._ending.set()
        self._store.database.stop_waiting()
        for runner in self._runners.copy():
            runner.halt(JobState.INTERRUPTED)

    def _heartbeat(self) -> None:
        try:
            self._store.workers.heartbeat(self._id, socket.gethostname(), os.getpid())
        except StoreError as error:
            _log.warning("%s", error)

    def _serve(self, *, quick: bool) -> None:
        kinds = [name for name, kind in JOB_KINDS.items() if kind.quick == quick]
        executor = LocalExecutor(quick=quick)
        try:
            while not self._ending.wait(_POLL_SECONDS):
                executor.warm_up(_WARM_PROCESSES)
                with suppress(StoreError):  # The heartbeat reports a store that is down.
                    if job := self._store.jobs.claim(kinds, this_process()):
                        _log.info("Job %s: %s", job.id, job.title)
                        work = partial(run_in_its_place, proves_gpu=True)
                        self._run(JobRunner(self._store, job, executor, work))
        finally:
            executor.close()

    def _run(self, runner: JobRunner) -> None:
        self._runners.add(runner)
        if self._ending.is_set():  # `end` came between the claim and the line above.
            runner.halt(JobState.INTERRUPTED)
        runner.run()
        self._runners.discard(runner)


def main(*, with_parent: bool = False) -> None:
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    _log.setLevel(logging.INFO)
    store = Store.from_environment()
    worker = Worker(store)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # From a thread: setting an event inside a handler can deadlock with a wait on it.
        signal.signal(number, lambda *_: threading.Thread(target=worker.end).start())
    if with_parent:
        when_parent_ends(worker.end)
    _log.info("Worker %s is serving %s", this_process(), store.database)
    worker.run()


if __name__ == "__main__":
    main(with_parent=True)
