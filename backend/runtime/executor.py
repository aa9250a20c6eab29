"""Runs evaluations in other processes, where they can be ended at any moment.

This is not a `ProcessPoolExecutor`: its processes share one pipe for results, and it hangs for good
if one is killed halfway through writing. Here each process has a connection of its own.
"""

import gc
import os
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from typing import Any, ParamSpec, Protocol, TypeVar

from backend.catalog import TASKS, open_task
from backend.runtime.processes import start_module, when_parent_ends

P = ParamSpec("P")
R = TypeVar("R")
Watcher = Callable[..., Any]

_MOST_PROCESSES = 8


class Executor(Protocol):
    @property
    def width(self) -> int:
        """How many calls it runs side by side."""

    def submit(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]: ...

    def submit_watched(
        self, watch: Watcher, function: Callable[..., R], *args: object
    ) -> Future[R]:
        """`function` gets a stand-in for `watch` as its last argument, which calls it here."""

    def cancel(self) -> None:
        """End the calls that have not finished. The executor stays usable."""


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_PROCESSES)


class LocalExecutor:
    """A pool of processes on this machine. They end when the process that owns the pool does."""

    def __init__(self, *, quick: bool, environment: Mapping[str, str] | None = None) -> None:
        """A quick executor is a single process. Otherwise it takes every core."""
        self.width = 1 if quick else usable_cores()
        self._environment = environment
        self._threads = ThreadPoolExecutor(self.width)
        self._lock = threading.RLock()
        self._idle: list[_Process] = []
        self._busy: set[_Process] = set()
        self._cancellations = 0

    def warm_up(self, most: int = _MOST_PROCESSES) -> None:
        """Start the processes that are missing."""
        with self._lock:
            self._idle = [process for process in self._idle if process.is_alive()]
            while len(self._idle) + len(self._busy) < min(self.width, most):
                self._idle.insert(0, _Process(self._environment))

    def submit(self, function: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        call = partial(function, *args, **kwargs)
        return self._threads.submit(self._run, call, None, self._cancellations)

    def submit_watched(
        self, watch: Watcher, function: Callable[..., R], *args: object
    ) -> Future[R]:
        return self._threads.submit(self._run, partial(function, *args), watch, self._cancellations)

    def cancel(self) -> None:
        with self._lock:
            self._cancellations += 1
            for process in self._busy:
                process.kill()

    def close(self) -> None:
        self.cancel()
        self._threads.shutdown()
        for process in self._idle:
            process.kill()

    def _run(
        self, call: Callable[..., R], watch: Watcher | None, cancellations_when_submitted: int
    ) -> R:
        with self._lock:
            if cancellations_when_submitted != self._cancellations:
                raise CancelledError
            self.warm_up()
            self._busy.add(process := self._idle.pop())
        try:
            return process.run(call, watch)
        finally:
            with self._lock:
                self._busy.remove(process)
                self._idle.append(process)


class _Process:
    """Calls and results are pickled. Both ends are ours: candidate code never runs in here."""

    def __init__(self, environment: Mapping[str, str] | None) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._popen = start_module(
                __name__, str(theirs.fileno()), pass_fds=[theirs.fileno()], environment=environment
            )

    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def run(self, call: Callable[..., R], watch: Watcher | None) -> R:
        result: R
        try:
            self._connection.send((call, watch is not None))
            while isinstance(message := self._connection.recv(), list) and watch:
                self._connection.send(watch(*message))
            result, error = message
        except (EOFError, OSError):
            self.kill()
            raise ChildProcessError(f"it ended with code {self._popen.returncode}") from None
        except BaseException:
            self.kill()  # `watch` raised, and the process still waits for its answer.
            raise
        if error:
            raise error
        return result

    def kill(self) -> None:
        self._popen.kill()
        self._popen.wait()


def _serve(descriptor: int) -> None:
    when_parent_ends(lambda: os._exit(0))
    gc.set_threshold(50_000)  # Or collecting takes a quarter of the time that imports take.
    os.dup2(2, 1)  # Native libraries print, as HiGHS does, and stdout may be a command's JSON.
    connection = Connection(descriptor)
    for name in TASKS:
        with suppress(Exception):  # An evaluation will meet the same fault, and report it.
            if not connection.poll():  # A call that is waiting loads only what it needs.
                open_task(name, {}).warm_up()

    def watch(*arguments: object) -> object:
        connection.send(list(arguments))  # An answer is a tuple.
        return connection.recv()

    with suppress(EOFError, ConnectionError):
        while True:
            call, is_watched = connection.recv()
            connection.send(_answer(partial(call, watch) if is_watched else call))


def _answer(call: Callable[[], R]) -> tuple[R | None, Exception | None]:
    try:
        return call(), None
    except Exception as error:
        return None, error


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
