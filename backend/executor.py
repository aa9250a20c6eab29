"""Runs evaluations in other processes, where they can be ended at any moment."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import ParamSpec, Protocol, TypeVar

from backend.catalog import TASKS, open_task

P = ParamSpec("P")
R = TypeVar("R")

_BACKGROUND_NICENESS = 10
_MOST_PROCESSES = 8


class Executor(Protocol):
    @property
    def width(self) -> int:
        """How many calls it runs side by side."""

    def submit(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]: ...

    def cancel(self) -> None:
        """End the calls that are still running. The executor stays usable."""


class LocalExecutor:
    """A pool of processes on this machine. They end when the process that owns the pool does."""

    def __init__(self, *, quick: bool) -> None:
        """A quick executor is a single process. Otherwise it takes every core, at low priority."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.width = 1 if quick else min(cores or 1, _MOST_PROCESSES)
        self._niceness = 0 if quick else _BACKGROUND_NICENESS
        self._pool: ProcessPoolExecutor | None = None
        self._lifeline: tuple[Connection, ...] = ()
        self._running: set[object] = set()

    def warm_up(self) -> None:
        if self._pool is None:
            self._open_pool().submit(_warm_up)

    def submit(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        try:
            future = self._open_pool().submit(function, *args, **kwargs)
        except BrokenProcessPool:
            self.close()
            future = self._open_pool().submit(function, *args, **kwargs)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def cancel(self) -> None:
        if self._running:
            self.close()

    def close(self) -> None:
        for end in self._lifeline:
            end.close()
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._pool = None
        self._running.clear()

    def _open_pool(self) -> ProcessPoolExecutor:
        if self._pool is None:
            # Forking a process that has threads and database connections is not safe.
            context = multiprocessing.get_context("spawn")
            self._lifeline = context.Pipe(duplex=False)
            arguments = self._lifeline[0], self._niceness
            self._pool = ProcessPoolExecutor(self.width, context, _prepare_process, arguments)
        return self._pool


def _prepare_process(lifeline: Connection, niceness: int) -> None:
    def end_with_lifeline() -> None:
        # Nothing is ever sent. The pipe closes when its owner cancels, exits or is killed.
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(0)

    threading.Thread(target=end_with_lifeline, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the owner to handle.
    os.nice(niceness)


def _warm_up() -> None:
    for name in TASKS:
        open_task(name, {}).warm_up()
