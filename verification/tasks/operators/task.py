"""Judges a candidate for the `operator` task."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from verification.core.candidate import Candidate
from verification.core.errors import NotEvaluatedError
from verification.core.objective import Objective
from verification.core.task import Findings, RejectedError
from verification.core.timing import MARGIN
from verification.core.verdict import Status
from verification.cuda.compile import CompileError
from verification.cuda.device_code.targets import TARGETS
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.profilers import ProfilerError
from verification.cuda.task import GpuTask, Progress
from verification.estimate import ranking
from verification.estimate.gpus import GPUS
from verification.tasks.operators import machine
from verification.tasks.operators.languages import Device, Languages, OtherDeviceError
from verification.tasks.operators.options import CPU, ProblemOptions
from verification.tasks.operators.problem import Problem, Setup

SOURCE_ARTIFACT = "model_new.py"

_EMULATED = {name for name, each in TARGETS.items() if not each.is_amd} - {"sm_70"}
_STAND_INS = Device.EMULATOR, Device.INTERPRETER
# Unlike a time, this share is measured beside its baseline, and so survives a busy machine.
_RELATIVE_TIME = Objective("relative_time", "% of eager", 100, None, MARGIN, highest_reward=3)


@dataclass(frozen=True)
class OperatorTask(GpuTask):
    options: ProblemOptions
    cache: Path
    gpu_finder: Callable[[], Gpu | None] | None = None
    """For describing the task as another machine would run it."""
    name = "operator"
    trusted_since = 2
    reported = (
        *("max_diff", "mean_diff", "has_nan", "has_inf"),
        *("ref_time_ms", "new_time_ms", "speedup"),
    )

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self.options)

    @cached_property
    def gpu(self) -> Gpu | None:
        return None if self.options.device == CPU else (self.gpu_finder or machine.usable_gpu)()

    @property
    def language(self) -> str:
        """What a model is asked to write. It decides how candidates are ranked with no GPU."""
        is_for_gpu = self.gpu or self.options.target != "auto"
        usual = "triton" if is_for_gpu else "cpp"
        return usual if self.options.language == "auto" else self.options.language

    @property
    def ranks_by_estimate(self) -> bool:
        return not self.gpu and self.language != "cpp" and self.options.estimate_for in GPUS

    @property
    def objective(self) -> Objective:
        return ranking.OBJECTIVE if self.ranks_by_estimate else _RELATIVE_TIME

    @property
    def device(self) -> str:
        return (
            self.gpu.name if self.gpu else str(Device.EMULATOR) if self.ranks_by_estimate else CPU
        )

    @property
    def variant(self) -> str:
        return self._variant_on(self.gpu, is_emulated=self.ranks_by_estimate)

    def starters(self) -> Mapping[str, Candidate]:
        """Those that can be ranked here come first."""
        found = self.problem.starters().items()
        return dict(sorted(found, key=lambda each: not self.can_rank(each[1])))

    def gpu_for(self, candidate: Candidate) -> Gpu | None:
        return self._gpu_that_fits(candidate) if Languages.of(candidate).needs_gpu else None

    def can_rank(self, candidate: Candidate) -> bool:
        languages = Languages.of(candidate)
        if self.ranks_by_estimate:
            return languages.needs_gpu and languages.target_for(self.options.target) in _EMULATED
        return bool(self.gpu_for(candidate)) if self.gpu else not languages.needs_gpu

    def examine(self, candidate: Candidate, findings: Findings) -> tuple[str, float]:
        from verification.tasks.operators.examination import Examination

        if self.options.device == "gpu" and not self.gpu:
            raise NotEvaluatedError("no GPU that this PyTorch can use was found")
        findings.keep(SOURCE_ARTIFACT, candidate.code.encode(errors="replace"))
        machine.require("torch", "ml_dtypes", *["triton"] * Languages.of(candidate).triton)
        device, tried = Device.GPU if Languages.of(candidate).needs_gpu else Device.CPU, set()
        while True:
            gpu = self._gpu_that_fits(candidate) if device is Device.GPU else None
            if device is Device.GPU and not gpu:
                device = self._stand_in_for(candidate, findings)
            if device in tried:
                raise NotEvaluatedError("it runs GPU code only where it is told that there is none")
            tried.add(device)
            findings.device = gpu.name if gpu else str(device)
            # C++ for the CPU is not ranked among a GPU's kernels.
            findings.variant = self._variant_on(gpu, is_emulated=device in _STAND_INS)
            try:
                with ExitStack() as cleanup:
                    return Examination(cleanup, candidate, self._setup(gpu), device, findings).run()
            except OtherDeviceError as other:
                device, findings.notes = other.device, [f"Not emulated: {other}"] * bool(str(other))
                findings.metrics.pop("kernels", None)
                findings.return_to_build()
            except RejectedError as error:
                if gpu:
                    self._clear_the_machine(error, candidate, gpu)
                raise

    def time_baselines(self, watch: Progress) -> dict[str, Any]:
        from verification.tasks.operators.measurements import time_baselines

        return {"variant": self.variant} | time_baselines(self._setup(self.gpu), watch)

    def profile(self, candidate: Candidate) -> Profile:
        from verification.tasks.operators.measurements import profile_call

        if not (gpu := self.gpu_for(candidate)):
            raise ProfilerError("it does not run on a GPU here; import a profile from elsewhere")
        return profile_call(candidate, self._setup(gpu), gpu)

    def run_controls(self) -> None:
        from verification.tasks.operators.control import LANGUAGES, run_control

        assert self.gpu
        for language in LANGUAGES:
            run_control(language, self.gpu, self.cache)

    def fallback(self) -> "OperatorTask | None":
        emulated = replace(self, options=replace(self.options, device=CPU))
        return None if self.options.device == "gpu" else emulated

    def _clear_the_machine(self, fault: RejectedError, candidate: Candidate, gpu: Gpu) -> None:
        """Raises `NotEvaluatedError` unless the fault is the candidate's."""
        from verification.tasks.operators.candidate_process import is_out_of_memory
        from verification.tasks.operators.control import run_control

        if is_out_of_memory(fault):
            raise NotEvaluatedError(f"the {gpu.name} has too little free memory: {fault}")
        names_a_line = isinstance(fault, CompileError) and fault.counterexample
        if fault.status is not Status.INCORRECT and not names_a_line:
            run_control("Triton" if Languages.of(candidate).triton else "CUDA", gpu, self.cache)

    def _variant_on(self, gpu: Gpu | None, *, is_emulated: bool) -> str:
        estimated = GPUS.get(self.options.estimate_for) if is_emulated else None
        stand_in = ranking.device_in_variant(estimated) if estimated else CPU
        return f"{self.problem.title} on {gpu.name if gpu else stand_in}"

    def _gpu_that_fits(self, candidate: Candidate) -> Gpu | None:
        """ROCm translates CUDA, but nothing translates HIP."""
        fits = self.gpu and (self.gpu.amd_target or not Languages.of(candidate).hip)
        return self.gpu if fits else None

    def _stand_in_for(self, candidate: Candidate, findings: Findings) -> Device:
        arch = Languages.of(candidate).target_for(self.options.target)
        if arch in _EMULATED:
            return Device.EMULATOR
        findings.notes.append(f"Not emulated: the emulator does not support {arch}")
        return Device.INTERPRETER

    def _setup(self, gpu: Gpu | None) -> Setup:
        return Setup(self.problem, self.options, gpu, self.cache)
