"""Judges a candidate for the `wcc` task."""

from collections.abc import Callable, Mapping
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
from verification.cuda.gpu import Gpu, find_gpu
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.profilers import ProfilerError
from verification.cuda.ptx.syntax import UnsupportedError
from verification.cuda.toolchain import ToolchainError
from verification.tasks.wcc.levels import LEVELS, preset
from verification.tasks.wcc.options import EMULATOR, WccOptions
from verification.tasks.wcc.own_files import graph_title

FAULT_REWARD, TOP_REWARD = -1.0, 3.0
COST = Objective("modelled_cost", "cost units", None, None)
TIME = Objective("call_microseconds", "µs", None, None)


@dataclass(frozen=True)
class WccTask:
    options: WccOptions
    cache: Path
    """The folder for what the compilers make."""
    gpu_finder: Callable[[], Gpu | None] | None = None
    """For describing the task as another machine would run it."""
    name: str = "wcc"

    @cached_property
    def gpu(self) -> Gpu | None:
        return None if self.options.device == EMULATOR else (self.gpu_finder or find_gpu)()

    @property
    def device(self) -> str:
        return self.gpu.name if self.gpu else EMULATOR

    @property
    def variant(self) -> str:
        return f"{graph_title(self.options)} on {self.device}"

    @property
    def objective(self) -> Objective:
        return TIME if self.gpu else COST

    def starters(self) -> Mapping[str, Candidate]:
        return {title: preset(level) for level, title in LEVELS.items()}

    def evaluate(
        self,
        candidate: Candidate,
        seed: int | None = None,
        keep: KeepArtifact | None = None,
        watch: Watch = unwatched,
    ) -> Verdict:
        # Imported here, so that pages can describe the task without loading SciPy.
        from verification.tasks.wcc.baselines import BaselineError
        from verification.tasks.wcc.device import DeviceError

        if self.options.device == "gpu" and not self.gpu:
            return self.not_evaluated("no NVIDIA GPU or driver was found; use --device emulator")
        try:
            return self._examine(candidate, seed, keep or (lambda *_: None), watch)
        except (UnsupportedError, BaselineError, sandbox.SandboxError) as error:
            return self.not_evaluated(str(error))
        except (ToolchainError, DeviceError) as error:
            if not self.gpu or self.options.device == "gpu":
                return self.not_evaluated(str(error))
            trouble = f" The {self.gpu.name} was not used: {error}"
        emulated = replace(self, options=replace(self.options, device=EMULATOR))
        verdict = emulated.evaluate(candidate, seed, keep, watch)
        return replace(verdict, message=verdict.message + trouble) if verdict.correct else verdict

    def not_evaluated(self, reason: str) -> Verdict:
        return self._verdict(Status.NOT_EVALUATED, reason, None)

    def profile(self, candidate: Candidate) -> Profile:
        """Of one call on the ranked graph. Raises `ProfilerError`."""
        from verification.tasks.wcc.profiling import profile_call

        if not self.gpu:
            raise ProfilerError(
                "there is no NVIDIA GPU here; import a profile from another machine"
            )
        return profile_call(candidate, self.options, self.cache, self.gpu)

    def _examine(
        self, candidate: Candidate, seed: int | None, keep: KeepArtifact, watch: Watch
    ) -> Verdict:
        from verification.tasks.wcc.examination import Examination

        examination = Examination(self.options, self.cache, self.gpu, keep, watch)
        try:
            measured, reward = examination.run(candidate, seed)
        except RejectedError as rejection:
            examination.log.failed(str(rejection))
            verdict = self._verdict(rejection.status, str(rejection), FAULT_REWARD)
            output = rejection.log if isinstance(rejection, CompileError) else examination.output
            verdict = replace(verdict, counterexample=rejection.counterexample, output=output)
        else:
            pac, notes = self.options.statement, examination.notes
            if seed is not None:
                notes.append("This is a replay: that holds only if its author never knew the seed")
            message = " ".join([f"{measured}.", str(pac), *(f"{note}." for note in notes)])
            verdict = self._verdict(Status.CORRECT, message, reward)
            verdict = replace(verdict, pac=pac, output=examination.output)
        driver = {"driver": self.gpu.driver} if self.gpu else {}
        return replace(
            verdict,
            metrics=examination.metrics,
            stages=examination.log.stages(),
            seed=examination.seed,
            replayed=seed is not None,
            sandbox="confined" if sandbox.confinement().active else "unconfined",
            toolchain=examination.builder.toolchain.versions | driver,
        )

    def _verdict(self, status: Status, message: str, reward: float | None) -> Verdict:
        stages = StageLog().stages()
        return Verdict(
            status,
            message,
            reward,
            self.device,
            stages=stages,
            task=self.name,
            variant=self.variant,
        )
