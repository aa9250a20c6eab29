"""Shows a training script of one's own in the Training Monitor."""

import re
import threading
from collections.abc import Mapping
from typing import Any

from backend.runtime.context import JobContext
from backend.runtime.runner import JobRunner
from backend.service.request import Request
from backend.service.service import Service
from backend.training.options import run_name
from backend.training.policy import card_of
from backend.training.recorder import Recorder
from backend.training.reward import RewardFunction
from backend.training.scorer import Score
from backend.training.step_meter import StepMeter
from backend.training.summary import REWARD_PREFIX
from storage.records import JobState, Stage
from storage.store import Store
from verification.core.errors import InputError

_LONGEST_STEP_SECONDS = 600


class DashboardCallback(StepMeter):
    """For a TRL trainer. A Stop on the page ends the training after its step, with a save."""

    def __init__(self, reward: RewardFunction | None = None, name: str | None = None) -> None:
        """`reward` defaults to the last that `reward_function` made. Each `name` is one run."""
        super().__init__()
        if not (reward := reward or RewardFunction.newest):
            raise InputError(
                "make the reward with kernelforge.reward_function first: it names the task"
            )
        self._reward, self._name = reward, name and run_name(name)
        self._ended = threading.Event()
        self._context: JobContext | None = None
        self._learnt_from, self._evaluated = list[Score](), list[Score]()

    def on_train_begin(
        self, args: Any, state: Any, control: Any, model: Any = None, **_: Any
    ) -> None:
        super().on_train_begin(args, state, control)
        if not state.is_world_process_zero:
            return
        if self._context:  # The last training ended in an exception.
            self._context.halt(JobState.INTERRUPTED)
            self.on_train_end(args, state, control)
        store, reward = Store.from_environment(), self._reward
        if self._name and not state.global_step and store.runs.newest(1, name=self._name):
            raise InputError(
                f"there is a run {self._name} already; resume it, or choose another name"
            )
        job = Service(store).claim(Request("script", reward.task, reward.settings))
        runner = JobRunner(store, job, reward.executor, work=self._wait_for_training)
        self._context, self._learnt_from, self._evaluated = runner.context, [], []
        reward.unrecorded = self._evaluated
        self._recorder = Recorder(
            runner.context, self._name or f"script-{job.id}", state.global_step
        )
        self._recorder.describe(card_of(model) | {"is_external": True})
        self._ended.clear()
        self._runner = runner.start()

    def judging_seconds(self) -> float:
        seconds, self._reward.judging_seconds = self._reward.judging_seconds, 0
        return seconds

    def figures_in(self, logs: Mapping[str, Any]) -> dict[str, float]:
        """The trainer's reward is the one that it learns from: a weighted sum of all of them."""
        own = {"reward": "reward", "reward_std": "reward_spread"}
        own |= {"frac_reward_zero_std": "equal_groups"}
        each = ((key, re.fullmatch(r"rewards/(.+)/mean", key)) for key in logs)
        parts = {key: REWARD_PREFIX + found[1] for key, found in each if found}
        names = own | parts
        found = {names[key]: float(logs[key]) for key in names if logs.get(key) is not None}
        return super().figures_in(logs) | found

    def on_step(self, number: int, metrics: dict[str, float], args: Any) -> None:
        if self._context:
            group = getattr(args, "num_generations", 0)
            stage = Stage.GRPO if group else Stage.WARM_START
            self._recorder.add(stage, number, metrics, self._learnt_from, group)
            self._learnt_from.clear()

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._context and self._evaluated:
            self._recorder.add(Stage.ASSESSMENT, state.global_step, {}, self._evaluated)
            self._evaluated.clear()

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._context:
            self._reward.unrecorded = self._learnt_from

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if context := self._context:
            self._reward.unrecorded = self._evaluated  # A trainer evaluates between its steps.
            context.progress = state.global_step / state.max_steps
            context.message = f"step {state.global_step} of {state.max_steps}"
            if context.halted_as:
                control.should_training_stop = control.should_save = control.should_log = True

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._context:
            self._ended.set()
            self._runner.wait()
            self._context = None

    def _wait_for_training(self, context: JobContext) -> None:
        """The job lasts as long as the training does."""
        while not self._ended.wait(1) and not context.halted_as:
            continue
        self._ended.wait(
            _LONGEST_STEP_SECONDS
        )  # A trainer that has raised will never say it ended.
        context.wait_briefly([])
