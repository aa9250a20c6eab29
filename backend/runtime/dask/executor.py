"""Runs evaluations on a Dask cluster, behind the same interface as the local pool."""

import pickle
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

import distributed

from backend.runtime.dask import dask_worker
from backend.runtime.dask.connection import ask_each
from backend.runtime.dask.workers import EligibleWorkers
from backend.runtime.executor import Watcher
from backend.tasks.hardware import NO_GPU
from verification.core.verdict import VERIFIER_VERSION

P = ParamSpec("P")
R = TypeVar("R")

_MOST_CALLS = 1_024
# Dask gathers its messages for 10 ms, and a worker would idle for each of them.
_BATCH_SECONDS = 0.001
_POLL_SECONDS, _REFRESH_SECONDS, _CANCEL_SECONDS, _FETCH_SECONDS = 0.2, 1, 2, 600
# Long enough for a nanny to restart its worker, or a batch system to start another.
_WORKER_WAIT_SECONDS = 600


class DaskExecutor:
    """Dask runs a lost worker's calls again. Only one answer comes back, so one is recorded."""

    def __init__(
        self,
        connect: Callable[[], distributed.Client],
        task: str,
        settings: Mapping[str, object],
        log: Callable[[str], None],
    ) -> None:
        self._connect, self._log, self._batch = connect, log, uuid.uuid4().hex
        self._client = self._new_client()
        try:
            self.workers = EligibleWorkers(self._client, task, settings, log)
        except BaseException:
            self._client.close()
            raise
        self._watchers: dict[str, Watcher] = {}
        self._threads = ThreadPoolExecutor(_MOST_CALLS)
        self._closed = threading.Event()
        threading.Thread(target=self._refresh_workers, daemon=True).start()

    @property
    def width(self) -> int:
        return min(sum(each.slots for each in self.workers.members.values()), _MOST_CALLS) or 1

    def submit(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        call = partial(function, *args, **kwargs)
        return self._threads.submit(self._run, call, None, self._batch)

    def submit_watched(
        self, watch: Watcher, function: Callable[..., R], *args: object
    ) -> Future[R]:
        """Here `watch` hears a few calls a second and the last, and its answers go nowhere."""
        return self._threads.submit(self._run, partial(function, *args), watch, self._batch)

    def cancel(self) -> None:
        batch, self._batch = self._batch, uuid.uuid4().hex
        # On a cluster that is lost, time limits end them.
        ask_each(
            self._client, list(self.workers.members), _CANCEL_SECONDS, dask_worker.cancel, batch
        )

    def close(self) -> None:
        self._closed.set()
        if threading.main_thread().is_alive():  # At exit all calls have ended, and none can start.
            self.cancel()
        self._threads.shutdown()
        self._client.close()

    def _run(self, call: Callable[..., R], watch: Watcher | None, batch: str) -> R:
        watcher, order, answer = uuid.uuid4().hex, pickle.dumps(call), None
        if watch:
            self._watchers[watcher] = watch
        try:
            while answer is None:
                answer = self._try(order, batch, watcher if watch else None)
        finally:
            self._watchers.pop(watcher, None)
        result: R
        result, error, progress = pickle.loads(answer)
        if watch and progress:
            watch(*progress)
        if error:
            raise error
        return result

    def _try(self, order: bytes, batch: str, watcher: str | None) -> bytes | None:
        """None if the scheduler, or every worker that it was meant for, has gone."""
        members, needs_gpu = self._members(batch), self.workers.gpu_model != NO_GPU
        client = self._client
        try:
            future = client.submit(
                dask_worker.run,
                *(order, VERIFIER_VERSION, batch, needs_gpu, watcher),
                key=f"evaluate-{uuid.uuid4().hex}",
                workers=members,
                resources={dask_worker.GPU: 1} if needs_gpu else None,
            )
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            try:
                while batch == self._batch and self.workers.members.keys() & members:
                    if done.wait(_POLL_SECONDS):
                        return bytes(future.result(_FETCH_SECONDS))
                    if client.status == "closed":
                        break
            finally:
                future.release()
        except distributed.KilledWorker:
            raise ChildProcessError("each worker that took it was lost") from None
        except (Exception, CancelledError) as error:
            is_lost = isinstance(error, CancelledError | OSError) or client.status != "running"
            if not is_lost:
                raise ChildProcessError(f"the cluster failed: {error!r}") from None
            time.sleep(_POLL_SECONDS)
        return None

    def _members(self, batch: str) -> list[str]:
        deadline = time.monotonic() + _WORKER_WAIT_SECONDS
        while batch == self._batch:
            if (members := list(self.workers.members)) and self._client.status == "running":
                return members
            if time.monotonic() > deadline:
                raise ChildProcessError("the cluster has no scheduler or no worker left")
            time.sleep(_POLL_SECONDS)
        raise CancelledError

    def _refresh_workers(self) -> None:
        while not self._closed.wait(_REFRESH_SECONDS):
            with suppress(Exception, CancelledError):  # The calls report a cluster that is lost.
                if self._client.status == "closed":
                    self._client = self.workers.client = self._new_client()
                    self._log("The cluster's scheduler is back.")
                self.workers.refresh()

    def _new_client(self) -> distributed.Client:
        client = self._connect()
        client.scheduler_comm.interval = _BATCH_SECONDS
        client.subscribe_topic(dask_worker.PROGRESS, self._on_progress)
        return client

    def _on_progress(self, event: tuple[float, Any]) -> None:
        _, (watcher, arguments) = event
        if watch := self._watchers.get(watcher):
            watch(*arguments)
