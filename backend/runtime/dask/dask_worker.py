"""What runs in a Dask worker. Each call goes on to a process of its own, as on one machine."""

import asyncio
import os
import pickle
import socket
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from distributed import Worker, get_worker

from backend.catalog import open_task_here
from backend.runtime.dask.connection import ClusterError
from backend.runtime.executor import LocalExecutor
from backend.tasks.hardware import NO_GPU, label_of
from backend.telemetry.reader import HostReader, Snapshot
from storage import location
from storage.files.inputs import InputFolder
from verification.core import verdict
from verification.cuda.gpu import gpu_called
from verification.cuda.task import gpu_of
from verification.sandbox import confinement

GPU, PROGRESS = "GPU", "kernelforge-progress"

_VISIBLE, _NO_DEVICE = "CUDA_VISIBLE_DEVICES", ""
_PROGRESS_SECONDS = 0.2

_lock = threading.Lock()
_idle: defaultdict[str, list[LocalExecutor]] = defaultdict(list)
_busy: dict[LocalExecutor, tuple[str, str]] = {}
"""Each with its device and its batch."""
_cancelled: deque[str] = deque(maxlen=1_000)
_reader = HostReader()


async def introduce(task: str, device: object, dask_worker: Worker) -> dict[str, Any]:
    """Plain data, as the other side may be of another version."""
    gpus = await asyncio.to_thread(_count_gpus, dask_worker)
    kit = await asyncio.to_thread(open_task_here, task, {"device": device})
    gpu = await asyncio.to_thread(lambda: label_of(gpu_of(kit.task)) if gpus else NO_GPU)
    threads = dask_worker.state.nthreads
    return {
        "verifier_version": verdict.VERIFIER_VERSION,
        "host": socket.gethostname(),
        "gpu": gpu,
        "slots": threads if gpu == NO_GPU else min(threads, gpus),
        "is_confined": confinement().active,
    }


async def receive(files: Mapping[str, bytes]) -> None:
    await asyncio.to_thread(InputFolder(location.home()).unpack, files)


async def read_host() -> Snapshot:
    return await asyncio.to_thread(_reader.read, time.time())


def run(order: bytes, version: int, batch: str, needs_gpu: bool, watcher: str | None) -> bytes:
    """The order and the answer are pickled, so that Dask need not look into them."""
    worker, progress, told_at = get_worker(), None, 0.0

    def watch(*arguments: object) -> None:
        nonlocal progress, told_at
        progress = arguments
        if time.monotonic() - told_at >= _PROGRESS_SECONDS:
            worker.log_event(PROGRESS, (watcher, arguments))
            told_at = time.monotonic()

    def start(process: LocalExecutor) -> Future[bytes]:
        if watcher:
            return process.submit_watched(watch, _carry_out, order, version)
        return process.submit(_carry_out, order, version)

    try:
        with _started(start, batch, _devices_of(worker) if needs_gpu else None) as future:
            return pickle.dumps((future.result(), None, progress))
    except (Exception, CancelledError) as error:
        return pickle.dumps((None, error, progress))


def cancel(batch: str) -> None:
    with _lock:
        _cancelled.append(batch)
        for process, (_, own) in _busy.items():
            if own == batch:
                process.cancel()


def _carry_out(order: bytes, version: int, *watch: Callable[..., None]) -> Any:
    if version != verdict.VERIFIER_VERSION:  # It was upgraded after the worker had started.
        raise ChildProcessError(f"it has verifier version {verdict.VERIFIER_VERSION}")
    return pickle.loads(order)(*watch)


@contextmanager
def _started(
    start: Callable[[LocalExecutor], Future[bytes]], batch: str, devices: list[str] | None
) -> Iterator[Future[bytes]]:
    with _lock:
        if batch in _cancelled:
            raise CancelledError
        taken = {device for device, _ in _busy.values()}
        # Dask starts no more of these than the worker has declared.
        device = next(each for each in devices if each not in taken) if devices else _NO_DEVICE
        new = partial(LocalExecutor, quick=True, environment={_VISIBLE: device})
        process = _idle[device].pop() if _idle[device] else new()
        _busy[process] = device, batch
        future = start(process)
    try:
        yield future
    finally:
        with _lock:
            del _busy[process]
            _idle[device].append(process)


def _count_gpus(worker: Worker) -> int:
    declared, devices = worker.state.total_resources.get(GPU, 0), _devices_of(worker)
    if len(devices) < declared or len({label_of(gpu_called(each)) for each in devices}) > 1:
        raise ClusterError(f"it declares {declared:g} GPUs, and does not have so many of one model")
    return len(devices)


def _devices_of(worker: Worker) -> list[str]:
    """A GPU that the worker has not declared is not used."""
    count = int(worker.state.total_resources.get(GPU, 0))
    visible = os.environ.get(_VISIBLE, ",".join(map(str, range(count))))
    return [each.strip() for each in visible.split(",") if each.strip()][:count]
