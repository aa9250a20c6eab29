"""The job that times the known ways to find connected components."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from backend.jobs.context import JobContext
from backend.records import BASELINES_ARTIFACT
from backend.tasks.wcc import WccKit
from verification.options import read_options
from verification.wcc.options import WccOptions


def run(context: JobContext) -> None:
    def watch(doing: str, progress: float) -> None:
        context.message, context.progress = doing, progress

    future = context.executor.submit_watched(watch, _measure, context.job.settings)
    report = context.result_of(future)
    context.store.artifacts.attach(context.job, BASELINES_ARTIFACT, json.dumps(report).encode())
    timed = [row["name"] for row in report["baselines"] if row["microseconds"]]
    context.message = f"timed {', '.join(timed)}"


def _measure(settings: Mapping[str, object], watch: Callable[[str, float], None]) -> dict[str, Any]:
    from verification.wcc.runtimes import measure_runtimes

    return measure_runtimes(WccKit(read_options(WccOptions, settings)).task, watch)
