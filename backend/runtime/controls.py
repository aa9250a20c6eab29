"""A worker proves its GPU with known-good kernels before a job relies on it."""

from collections.abc import Mapping

from backend.catalog import open_task_here
from backend.runtime.context import JobContext
from backend.runtime.errors import JobFailedError
from verification.core.errors import NotEvaluatedError
from verification.cuda.task import GpuTask

_proven: set[str] = set()
"""The tasks whose controls have passed in this process."""


def prove_gpu(context: JobContext) -> None:
    """A job that may do without the GPU goes on, and its verdicts say what was used."""
    job = context.job
    task = open_task_here(job.task, job.settings).task if job.task else None
    if not (isinstance(task, GpuTask) and task.gpu) or job.task in _proven:
        return
    context.message = f"trying the {task.gpu.name}"
    if not (
        failure := context.result_of(context.executor.submit(_failure, job.task, job.settings))
    ):
        _proven.add(job.task)
    elif task.fallback():
        context.log(failure)
    else:
        raise JobFailedError(failure)


def _failure(name: str, settings: Mapping[str, object]) -> str:
    task = open_task_here(name, settings).task
    assert isinstance(task, GpuTask)
    try:
        task.run_controls()
    except NotEvaluatedError as error:
        return str(error)
    return ""
