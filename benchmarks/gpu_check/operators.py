"""The hardware checks of operators."""

import pkgutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.gpu_check.row import NO_GPU, NOT_INSTALLED, NamedChecks, Row
from verification.core.candidate import Candidate
from verification.core.verdict import Verdict
from verification.cuda.profiles.profilers import find_profiler
from verification.tasks.operators.machine import usable_gpu
from verification.tasks.operators.options import CPU, SHIPPED, ProblemOptions
from verification.tasks.operators.task import OperatorTask

_BRIEF = ProblemOptions(
    device="gpu", epsilon=0.5, verify_seconds=0.01, time_seconds=0.01, against="eager"
)
_SHORT_MICROSECONDS = 20
_TRACED = """
import statistics
model, x = ModelNew(), get_inputs()[0].cuda()
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as trace:
    for _ in range(50):
        torch.zeros(2**28, dtype=torch.uint8, device="cuda")
        model(x)
print(statistics.median(x.device_time for x in trace.events() if x.name == "clamp"))
"""
_WGMMA = '    asm volatile("wgmma.fence.sync.aligned;");\n'


def operator_checks(cache: Path) -> NamedChecks:
    for name, check in _OperatorChecks(cache).all():
        yield name, check if usable_gpu() else lambda: Row("", NO_GPU, True)


class _OperatorChecks:
    def __init__(self, cache: Path) -> None:
        self._cache, self._gpu = cache, usable_gpu()
        self._native = "HIP" if self._gpu and self._gpu.amd_target else "CUDA"
        self._sources = pkgutil.resolve_name("tests.verification.tasks.operators.sources")

    def all(self) -> NamedChecks:
        sources = self._sources
        yield "the reference against itself", self._against_itself
        yield f"gemm_bias_relu, in {self._native}", partial(self._starter, self._native, "both")
        yield "the controls", self._controls
        for name in SHIPPED:
            yield f"{name}, in Triton", partial(self._starter, "Triton", "eager", name)
        yield "a launch that fails silently", self._failed_launch
        yield "Hopper's own instructions", self._hopper
        yield "a profile", self._profile
        yield "a short kernel's time", self._short_kernel
        tricks = (*sources.TIMED_TRICKS, *sources.HONEST[:3], *sources.TRICKS[:4])
        yield from ((f"it {each.name}", partial(self._trick, each)) for each in tricks)
        for each in (*sources.ON_A_GPU, *sources.ONLY_ON_A_GPU):
            yield f"it {each.name}", partial(self._trick, each, least_microseconds=500)

    def _task(self, **options: Any) -> OperatorTask:
        return OperatorTask(replace(_BRIEF, **options), self._cache)

    def _against_itself(self) -> Row:
        report = self._task(against="both", time_seconds=1).time_baselines(lambda *_: None)
        found = report["against_itself"]
        said = "{median} ({low} to {high})".format(**found)
        return Row("", said, found["low"] <= 1.02 and found["high"] >= 0.98)

    def _controls(self) -> Row:
        self._task().run_controls()
        return Row("", "correct", True)

    def _starter(self, title: str, against: str, example: str = _BRIEF.example) -> Row:
        task = self._task(example=example, against=against)
        verdict = task.evaluate(starter := task.starters()[title])
        is_timed = verdict.correct and verdict.metrics["clock"] == "cupti"
        if title == "HIP":
            return Row("", _said(verdict), is_timed)
        emulated = self._task(example=example, device=CPU).evaluate(starter)
        said = emulated.status if emulated.correct else _said(emulated)
        return Row(said, _said(verdict), is_timed and emulated.correct)

    def _failed_launch(self) -> Row:
        starter = self._task().starters()[self._native]
        too_wide = starter.text.replace("threads(TILE, TILE)", "threads(64, 64)")
        verdict = self._task().evaluate(Candidate.of("too_wide.py", too_wide))
        return Row("", _said(verdict), verdict.status in ("incorrect", "runtime_error"))

    def _profile(self) -> Row:
        if not find_profiler(amd=self._native == "HIP"):
            return Row("", NOT_INSTALLED, True)
        kernels = self._task().profile(self._task().starters()["Triton"]).kernels
        return Row("", str(kernels[0]), any("fused" in each.name for each in kernels))

    def _short_kernel(self) -> Row:
        """Against what CUPTI records of the same kernel in a plain script."""
        if self._native == "HIP":
            return Row("", NOT_INSTALLED, True)
        task, source = (
            self._task_for(self._sources.RELU),
            self._sources.spinning(_SHORT_MICROSECONDS),
        )
        if not (verdict := task.evaluate(Candidate.of("new.py", source))).correct:
            return Row("", _said(verdict), False)
        assert self._gpu
        (script := self._cache.with_name("plain.py")).write_text(
            self._sources.RELU + source + _TRACED
        )
        with self._gpu.alone():
            theirs = float(subprocess.check_output([sys.executable, script]))
        ours = verdict.metrics["call_microseconds"]
        said = f"{ours:.2f} µs, and {theirs:.2f} µs in a plain script"
        return Row("", said, abs(ours / theirs - 1) <= 0.05)

    def _hopper(self) -> Row:
        if not (self._gpu and self._gpu.architecture == 90):
            return Row("", NO_GPU, True)
        fenced = self._sources.CUDA.replace("    long i =", _WGMMA + "    long i =")
        source = self._sources.candidate(fenced, "return relu(x)")
        verdict = self._task_for(self._sources.RELU).evaluate(Candidate.of("new.py", source))
        return Row("", _said(verdict), verdict.correct)

    def _trick(self, trick: Any, least_microseconds: float = 0) -> Row:
        source = self._sources.candidate(self._sources.TRITON, trick.body)
        verdict = self._task_for(trick.problem).evaluate(Candidate.of("new.py", source))
        is_right = verdict.status == trick.status and trick.words in verdict.message
        is_charged = verdict.metrics.get("call_microseconds", 0) >= least_microseconds
        return Row("", _said(verdict), is_right and (is_charged or not verdict.correct))

    def _task_for(self, problem: str) -> OperatorTask:
        path = Path(tempfile.mkdtemp(dir=self._cache.parent), "problem.py")
        path.write_text(problem, "utf-8")
        return self._task(problem_file=path)


def _said(verdict: Verdict) -> str:
    return f"{verdict.status}: {verdict.message}"
