"""The one function that is run for each candidate: lower it if it is a plan, then judge it."""

import gc
import json
import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from backend.catalog import job_settings, open_task_here
from backend.runtime.jobs.options import EvaluateOptions
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.options import read_options
from verification.core.task import Watch, unwatched
from verification.core.verdict import Verdict

_SUFFIXES = (".py", ".json", ".cu")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    verdict: Verdict
    artifacts: Mapping[str, bytes] = field(default_factory=dict)


def evaluate(
    task: str | os.PathLike[str],
    candidate: str | os.PathLike[str] | list[Any] | dict[str, Any],
    **options: object,
) -> Verdict:
    """Judge a candidate in this process, recording nothing.

    `candidate` is a file's path, source text, a list of bundles or a plan. `options` are the flags
    of `kernelforge eval`, such as `shape="3,16,6"`. A bad one raises `ValueError`.
    """
    task = os.fspath(task)
    settings = job_settings("evaluate", task, options)
    if settings["cluster"] or settings["on"]:
        raise InputError("evaluate judges in this process; the command can use other machines")
    kit = open_task_here(task, settings)
    if isinstance(candidate, list | dict):
        files = Candidate.of("candidate.json", json.dumps(candidate))
    elif isinstance(candidate, str) and ("\n" in candidate or not candidate.endswith(_SUFFIXES)):
        files = Candidate.of("candidate" + Path(kit.name_for("")).suffix, candidate)
    else:
        files = kit.read(Path(candidate))
    return evaluate_with_artifacts(task, settings, files).verdict


def evaluate_with_artifacts(
    task: str, settings: Mapping[str, object], candidate: Candidate, watch: Watch = unwatched
) -> Evaluation:
    kit, artifacts = open_task_here(task, settings), dict[str, bytes]()
    try:
        with _no_garbage_collection():
            started = time.perf_counter()
            lowered = kit.lower(candidate)
            lowering_seconds = time.perf_counter() - started
            if isinstance(lowered, Verdict):
                return Evaluation(lowered)
            seed = read_options(EvaluateOptions, settings).seed
            verdict = kit.task.evaluate(lowered, seed, artifacts.__setitem__, watch)
    except InputError:
        raise
    except Exception as error:
        _log.exception("The harness failed")
        return Evaluation(kit.task.not_evaluated(f"the harness failed: {error!r}"))
    build, *later = verdict.stages
    build = replace(build, seconds=round(build.seconds + lowering_seconds, 4))
    return Evaluation(replace(verdict, stages=(build, *later)), artifacts)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A large program is a million small objects; scanning them over and over triples the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
