"""Judges a candidate for the `operator` task."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from verification import sandbox
from verification.core.candidate import Candidate
from verification.core.task import (
    KeepArtifact,
    Objective,
    RejectedError,
    StageLog,
    Watch,
    unwatched,
)
from verification.core.verdict import Status, Verdict
from verification.cuda.compile import CompileError
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.profilers import ProfilerError
from verification.cuda.toolchain import ToolchainError
from verification.tasks.operators import machine
from verification.tasks.operators.languages import Languages
from verification.tasks.operators.options import REPORTED, TASK, ProblemOptions
from verification.tasks.operators.problem import Problem

FAULT_REWARD, TOP_REWARD = -1.0, 3.0
SOURCE_ARTIFACT = "model_new.py"
CPU, INTERPRETER = "cpu", "interpreter"


@dataclass(frozen=True)
class OperatorTask:
    options: ProblemOptions
    cache: Path
    gpu_finder: Callable[[], Gpu | None] | None = None
    """For describing the task as another machine would run it."""
    name: str = TASK
    # Unlike a time, this share is measured beside its baseline, and so survives a busy machine.
    objective: Objective = Objective("relative_time", "% of eager", 100, None)  # noqa: RUF009

    @cached_property
    def problem(self) -> Problem:
        return Problem.of(self.options)

    @cached_property
    def gpu(self) -> Gpu | None:
        return None if self.options.device == CPU else (self.gpu_finder or machine.usable_gpu)()

    @property
    def device(self) -> str:
        return self.gpu.name if self.gpu else CPU

    @property
    def variant(self) -> str:
        return f"{self.problem.title} on {self.device}"

    def starters(self) -> Mapping[str, Candidate]:
        """Those that can be timed here come first."""
        found = self.problem.starters().items()
        return dict(sorted(found, key=lambda each: not self.can_time(each[1])))

    def gpu_for(self, candidate: Candidate) -> Gpu | None:
        languages = Languages.of(candidate)
        fits = self.gpu and (self.gpu.amd_target or not languages.hip)  # ROCm translates CUDA.
        return self.gpu if fits and languages.needs_gpu else None

    def can_time(self, candidate: Candidate) -> bool:
        """On the device that results are ranked on."""
        return bool(self.gpu_for(candidate)) if self.gpu else not Languages.of(candidate).needs_gpu

    def device_for(self, candidate: Candidate) -> str:
        if gpu := self.gpu_for(candidate):
            return gpu.name
        return INTERPRETER if Languages.of(candidate).triton else CPU

    def evaluate(
        self,
        candidate: Candidate,
        seed: int | None = None,
        keep: KeepArtifact | None = None,
        watch: Watch = unwatched,
    ) -> Verdict:
        if self.options.device == "gpu" and not self.gpu:
            return self.not_evaluated("no GPU that this PyTorch can use was found")
        if keep:
            keep(SOURCE_ARTIFACT, candidate.code.encode(errors="replace"))
        try:
            machine.require("torch", "ml_dtypes", *["triton"] * Languages.of(candidate).triton)
            with ExitStack() as cleanup:
                return self._examine(cleanup, candidate, seed, watch)
        except (ToolchainError, sandbox.SandboxError) as error:
            return self.not_evaluated(str(error))

    def not_evaluated(self, reason: str) -> Verdict:
        return self._verdict(Status.NOT_EVALUATED, reason, None)

    def profile(self, candidate: Candidate) -> Profile:
        from verification.tasks.operators.measurements import profile_call

        if not (gpu := self.gpu_for(candidate)):
            raise ProfilerError("it does not run on a GPU here; import a profile from elsewhere")
        return profile_call(candidate, self.problem, self.options, gpu, self.cache)

    def _examine(
        self, cleanup: ExitStack, candidate: Candidate, seed: int | None, watch: Watch
    ) -> Verdict:
        from verification.tasks.operators.candidate_process import UnjudgedError
        from verification.tasks.operators.examination import Examination
        from verification.tasks.operators.reference import ProblemError

        gpu, log = self.gpu_for(candidate), None
        examination = Examination(
            cleanup, candidate, self.problem, self.options, gpu, self.cache, watch
        )
        try:
            measured, reward = examination.run(seed)
        except RejectedError as rejection:
            is_late = (
                rejection.status is Status.BUILD_ERROR
            )  # A build may happen at the first call.
            (examination.log.failed_to_build if is_late else examination.log.failed)(str(rejection))
            verdict = self._verdict(rejection.status, str(rejection), FAULT_REWARD)
            verdict = replace(verdict, counterexample=rejection.counterexample)
            log = rejection.log if isinstance(rejection, CompileError) else None
        except (ProblemError, UnjudgedError) as error:
            verdict = self.not_evaluated(str(error))
        else:
            notes = examination.notes
            if seed is not None:
                notes.append("This is a replay: that holds only if its author never knew the seed")
            message = " ".join([f"{measured}.", str(examination.pac), *(f"{x}." for x in notes)])
            verdict = replace(self._verdict(Status.CORRECT, message, reward), pac=examination.pac)
        return replace(
            verdict,
            device=self.device_for(candidate),
            # C++ for the CPU is not ranked among a GPU's kernels.
            variant=f"{self.problem.title} on {gpu.name if gpu else CPU}",
            metrics=examination.metrics,
            stages=examination.log.stages(),
            seed=examination.seed,
            replayed=seed is not None,
            sandbox="confined" if sandbox.confinement().active else "unconfined",
            output=log or examination.candidate_process.guest.process.output,
            toolchain=machine.versions(),
        )

    def _verdict(self, status: Status, message: str, reward: float | None) -> Verdict:
        stages = StageLog().stages()
        return Verdict(
            status,
            message,
            reward,
            self.device,
            stages=stages,
            metrics=dict.fromkeys(REPORTED),
            task=TASK,
            variant=self.variant,
        )
