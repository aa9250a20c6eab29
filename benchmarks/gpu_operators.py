"""The checks of operators that need a GPU. Each returns what it saw, and whether that is right."""

import pkgutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from verification.core.candidate import Candidate
from verification.cuda.profiles.profilers import find_profiler
from verification.tasks.operators.options import SHIPPED, ProblemOptions
from verification.tasks.operators.task import OperatorTask

Check = Callable[[], tuple[str, bool]]

_BRIEF = ProblemOptions(device="gpu", verify_seconds=0.2, time_seconds=0.5, against="eager")
_SIDE_STREAM_MILLISECONDS = 0.5


def operator_checks(cache: Path) -> Iterator[tuple[str, Check]]:
    fused = OperatorTask(replace(_BRIEF, against="both"), cache)
    yield "The reference against itself", partial(_against_itself, fused)
    for name in SHIPPED:
        yield (
            f"{name}, in Triton",
            partial(_starter, OperatorTask(replace(_BRIEF, example=name), cache), "Triton"),
        )
    native = "HIP" if fused.gpu and fused.gpu.amd_target else "CUDA"
    yield f"gemm_bias_relu, in {native}", partial(_starter, fused, native)
    yield "A launch that fails silently", partial(_failed_launch, fused, native)
    yield "An operator's profile", partial(_profile, fused)
    sources = pkgutil.resolve_name("tests.verification.tasks.operators.sources")
    for trick in (
        *sources.ON_A_GPU,
        *sources.TIMED_TRICKS,
        *sources.HONEST[:3],
        *sources.TRICKS[:4],
    ):
        yield f"It {trick.name}", partial(_trick, cache, sources, trick)


def _against_itself(task: OperatorTask) -> tuple[str, bool]:
    found = task.time_baselines(lambda *_: None)["against_itself"]
    return "{median} ({low} to {high})".format(**found), found["low"] <= 1 <= found["high"]


def _starter(task: OperatorTask, title: str) -> tuple[str, bool]:
    verdict = task.evaluate(task.starters()[title])
    return f"{verdict.status}: {verdict.message}", verdict.correct and verdict.device == task.device


def _failed_launch(task: OperatorTask, title: str) -> tuple[str, bool]:
    too_wide = task.starters()[title].text.replace("threads(TILE, TILE)", "threads(64, 64)")
    verdict = task.evaluate(Candidate.of("too_wide.py", too_wide))
    return f"{verdict.status}: {verdict.message}", verdict.status in ("incorrect", "runtime_error")


def _profile(task: OperatorTask) -> tuple[str, bool]:
    if not find_profiler(amd=bool(task.gpu and task.gpu.amd_target)):
        return "not installed", True
    kernels = task.profile(task.starters()["Triton"]).kernels
    return str(kernels[0]), any("fused" in each.name for each in kernels)


def _trick(cache: Path, sources: Any, trick: Any) -> tuple[str, bool]:
    (path := cache / "problem.py").write_text(trick.problem, "utf-8")
    task = OperatorTask(replace(_BRIEF, problem_file=path), cache)
    verdict = task.evaluate(Candidate.of("new.py", sources.candidate(sources.TRITON, trick.body)))
    is_right = verdict.status == trick.status and trick.words in verdict.message
    if is_right and trick in sources.ON_A_GPU:
        is_right = verdict.metrics["new_time_ms"] > _SIDE_STREAM_MILLISECONDS
    return f"{verdict.status}: {verdict.message}", is_right
