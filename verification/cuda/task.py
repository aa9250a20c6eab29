"""What a task adds when its candidates are written for a GPU."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from verification.core.candidate import Candidate
from verification.core.task import Task
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profile import Profile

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


def gpu_of(task: Task) -> Gpu | None:
    return task.gpu if isinstance(task, GpuTask) else None
