"""Where a job's work is done: on this machine, on a cluster, or in a Modal container."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from backend.catalog import JOB_KINDS
from backend.runtime.context import JobContext
from backend.runtime.controls import prove_gpu
from backend.runtime.dask.connection import ClusterOptions, address_for, connect, require_dask
from backend.runtime.errors import JobFailedError
from backend.runtime.modal.options import is_on_modal
from backend.runtime.runner import Work, run_here
from backend.tasks.hardware import GPU_MODEL, NO_GPU
from verification.sandbox import confinement

if TYPE_CHECKING:
    from backend.runtime.dask.executor import DaskExecutor


def open_cluster(
    address: str, task: str, settings: Mapping[str, object], log: Callable[[str], None]
) -> "DaskExecutor":
    require_dask()

    from backend.runtime.dask.executor import DaskExecutor

    return DaskExecutor(lambda: connect(address), task, settings, log)


def check_place(kind: str, task: str, settings: Mapping[str, object]) -> dict[str, str]:
    """Refuse a place that cannot be used. Returns the setting that names the GPU there, if any."""
    if is_on_modal(settings):
        from backend.runtime.modal.job import container_for

        container_for(kind, settings)
    elif address := _cluster_of(kind, settings):
        device = {"device": settings.get("device")}
        with closing(open_cluster(address, task, device, lambda _: None)) as cluster:
            if GPU_MODEL in settings:
                return {GPU_MODEL: cluster.workers.gpu_model}
    return {}


def run_in_its_place(
    context: JobContext, *, proves_gpu: bool = False, work: Work | None = None
) -> None:
    job = context.job
    if job.needs_sandbox and (is_on_modal(job.settings) or not confinement().active):
        raise JobFailedError("a remote visitor asked for this, and here it would run unconfined")
    if is_on_modal(job.settings):
        from backend.runtime.modal.job import run

        run(context)
    elif address := _cluster_of(job.kind, job.settings):
        with _on_cluster(context, address):
            (work or JOB_KINDS[job.kind].load())(context)
    else:
        if proves_gpu:
            prove_gpu(context)
        run_here(context, work)


def _cluster_of(kind: str, settings: Mapping[str, object]) -> str | None:
    return address_for(settings) if ClusterOptions in JOB_KINDS[kind].models else None


@contextmanager
def _on_cluster(context: JobContext, address: str) -> Iterator[None]:
    from backend.runtime.dask.hosts import ClusterHosts
    from backend.telemetry.sampler import Sampler

    job, local, ending = context.job, context.executor, threading.Event()
    with closing(open_cluster(address, job.task, job.settings, context.log)) as executor:
        workers = executor.workers
        gpus = "" if workers.gpu_model == NO_GPU else f", each on its own {workers.gpu_model}"
        context.log(f"The cluster at {address} evaluates {executor.width} at a time{gpus}.")
        context.note_gpu(workers.gpu_model)
        workers.tell_hosts_to(lambda hosts: context.store.jobs.add_hosts(job, hosts))
        sampling = Sampler(context.store, ClusterHosts(address)).start(ending)
        context.executor = executor
        try:
            yield
        finally:
            context.executor = local
            ending.set()
            sampling.join(1)
