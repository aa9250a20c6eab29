"""Judges a candidate for the `wcc` task.

Most of its parts are imported when used, so that pages can describe it without loading SciPy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from verification.core.candidate import Candidate
from verification.core.errors import NotEvaluatedError
from verification.core.objective import Objective
from verification.core.task import Findings
from verification.cuda.gpu import Gpu, find_gpu
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.profilers import ProfilerError
from verification.cuda.task import GpuTask, Progress
from verification.estimate import ranking
from verification.estimate.gpus import GPUS
from verification.tasks.wcc.options import EMULATOR, WccOptions
from verification.tasks.wcc.own_files import graph_title

_COST = Objective("modelled_cost", "cost units", target_speedup=2, highest_reward=3)
_TIME = replace(_COST, metric="call_microseconds", unit="µs")


@dataclass(frozen=True)
class WccTask(GpuTask):
    options: WccOptions
    cache: Path
    """The folder for what the compilers make."""
    gpu_finder: Callable[[], Gpu | None] | None = None
    """For describing the task as another machine would run it."""
    name = "wcc"

    @cached_property
    def gpu(self) -> Gpu | None:
        return None if self.options.device == EMULATOR else (self.gpu_finder or find_gpu)()

    @property
    def device(self) -> str:
        return self.gpu.name if self.gpu else EMULATOR

    @property
    def variant(self) -> str:
        estimated = None if self.gpu else GPUS.get(self.options.estimate_for)
        device = ranking.device_in_variant(estimated) if estimated else self.device
        return f"{graph_title(self.options)} on {device}"

    @property
    def objective(self) -> Objective:
        if self.gpu:
            return _TIME
        return ranking.OBJECTIVE if self.options.estimate_for in GPUS else _COST

    def examine(self, candidate: Candidate, findings: Findings) -> tuple[str, float]:
        from verification.tasks.wcc.examination import Examination

        if self.options.device == "gpu" and not self.gpu:
            raise NotEvaluatedError("no NVIDIA GPU or driver was found; use --device emulator")
        return Examination(self.options, self.cache, self.gpu, findings).run(candidate)

    def time_baselines(self, watch: Progress) -> dict[str, Any]:
        from verification.tasks.wcc.measurements import time_baselines

        return {"variant": self.variant} | time_baselines(self.options, self.cache, self.gpu, watch)

    def profile(self, candidate: Candidate) -> Profile:
        from verification.tasks.wcc.measurements import profile_call

        if not self.gpu:
            raise ProfilerError(
                "there is no NVIDIA GPU here; import a profile from another machine"
            )
        return profile_call(candidate, self.options, self.cache, self.gpu)

    def run_controls(self) -> None:
        from verification.tasks.wcc import control, device, inputs

        assert self.gpu
        builder = device.CudaBuilder(self.cache, self.options.compile_seconds)
        with self.gpu.alone():
            control.run_control(builder, self.gpu, [inputs.sample_case(0, 0)])

    def fallback(self) -> "WccTask | None":
        emulated = replace(self, options=replace(self.options, device=EMULATOR))
        return None if self.options.device == "gpu" else emulated
