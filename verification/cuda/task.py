"""What a task adds when its candidates are written for a GPU."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from verification.core.candidate import Candidate
from verification.core.errors import DeviceError
from verification.core.task import KeepArtifact, Task, Watch
from verification.core.verdict import Verdict
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profile import Profile
from verification.cuda.toolchain import ToolchainError

Progress = Callable[[str, float], None]
"""A callback that is told what is being done, and the share that is finished."""


class GpuTask(Task):
    @property
    @abstractmethod
    def gpu(self) -> Gpu | None:
        """The GPU that its candidates run on, if there is one."""

    @abstractmethod
    def time_baselines(self, watch: Progress) -> dict[str, Any]:
        """What candidates are up against, as the JSON of `kernelforge baselines`."""

    @abstractmethod
    def profile(self, candidate: Candidate) -> Profile:
        """One call under the GPU's own profiler. Raises `ProfilerError`."""

    @abstractmethod
    def run_controls(self) -> None:
        """Run known-good kernels on its GPU. Raises `ControlError`."""

    @abstractmethod
    def fallback(self) -> Task | None:
        """The same task without its GPU. None if the GPU was asked for."""

    def _drive(
        self, candidate: Candidate, seed: int | None, keep: KeepArtifact, watch: Watch
    ) -> Verdict:
        """The emulator stands in for a GPU that cannot be used."""
        try:
            return super()._drive(candidate, seed, keep, watch)
        except (ToolchainError, DeviceError) as error:
            if not (self.gpu and (fallback := self.fallback())):
                raise
            trouble = f" The {self.gpu.name} was not used: {error}"
        verdict = fallback.evaluate(candidate, seed, keep, watch)
        return replace(verdict, message=verdict.message + trouble) if verdict.correct else verdict


def gpu_of(task: Task) -> Gpu | None:
    return task.gpu if isinstance(task, GpuTask) else None
