"""The task's reward, for a training script of one's own."""

import logging
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from backend.runtime.dask.connection import address_for
from backend.runtime.executor import LocalExecutor
from backend.runtime.placement import open_cluster
from backend.service.request import Request
from backend.tasks.hardware import GPU_MODEL
from backend.training.actions import action_for
from backend.training.scorer import Score, Scorer
from storage.files.inputs import InputFolder

if TYPE_CHECKING:
    from backend.runtime.dask.executor import DaskExecutor


class RewardFunction:
    """Called as TRL calls a reward function. It gives None for what could not be judged."""

    newest: "RewardFunction | None" = None

    def __init__(self, task: str, action: str, options: Mapping[str, object]) -> None:
        self._request = Request("script", task, options)
        self.task, self.settings = self._request.task, self._request.settings
        self.__name__ = f"kernelforge_{self.task}"
        self.executor = self._open_executor()
        weakref.finalize(self, self.executor.close)
        self._scorer = Scorer(self.task, self.settings, action, self.executor)
        self.prompts = list(action_for(self._scorer.kit, action, knows_the_format=False).prompts)
        self.unrecorded: list[Score] | None = None
        """A list once a callback empties it."""
        self.judging_seconds = 0.0
        RewardFunction.newest = self

    def _open_executor(self) -> "LocalExecutor | DaskExecutor":
        if not (address := address_for(self.settings)):
            return LocalExecutor(quick=False)
        self._request.keep_files(InputFolder.from_environment())
        executor = open_cluster(
            address, self.task, self.settings, logging.getLogger(__name__).warning
        )
        if GPU_MODEL in self.settings:
            self.settings[GPU_MODEL] = executor.workers.gpu_model
        return executor

    def __call__(
        self, prompts: object = None, completions: Sequence[Any] = (), **_: object
    ) -> list[float | None]:
        started = time.monotonic()
        texts = [
            each if isinstance(each, str) else each[-1].get("content") or "" for each in completions
        ]
        scores = self._scorer.score(texts)
        self.judging_seconds += time.monotonic() - started
        if self.unrecorded is not None:
            self.unrecorded += scores
        return [each.reward for each in scores]


def reward_function(task: str, action: str = "code", **options: object) -> RewardFunction:
    """`action` is `code` or `plan`. `options` are the task's flags, such as `shape="3,16,6"`."""
    return RewardFunction(task, action, options)
