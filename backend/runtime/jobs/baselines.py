"""The job that times what a task's candidates are up against."""

import json
from collections.abc import Mapping
from typing import Any

from backend.catalog import open_task_here
from backend.runtime.context import JobContext
from backend.runtime.records import BASELINES_ARTIFACT
from verification.core.errors import InputError
from verification.cuda.task import GpuTask, Progress


def run(context: JobContext) -> None:
    report = measured(context)
    context.store.artifacts.attach(context.job, BASELINES_ARTIFACT, json.dumps(report).encode())
    timed = [row["name"] for row in report["baselines"] if row["microseconds"]]
    context.message = f"timed {', '.join(timed)}"


def measured(context: JobContext) -> dict[str, Any]:
    def watch(doing: str, progress: float) -> None:
        context.message, context.progress = doing, progress

    request = context.job.task, context.job.settings
    return context.result_of(context.executor.submit_watched(watch, _measure, *request))


def _measure(task: str, settings: Mapping[str, object], watch: Progress) -> dict[str, Any]:
    if not isinstance(opened := open_task_here(task, settings).task, GpuTask):
        raise InputError(f"the {task} task has no baselines to time")
    return opened.time_baselines(watch)
