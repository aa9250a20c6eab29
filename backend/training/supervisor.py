"""The job's side of training: it judges and records for the trainer, and says when to end."""

import random
import statistics
import time
from collections.abc import Mapping, Sequence
from typing import Any

from backend.runtime.context import JobContext
from backend.runtime.evaluation import Evaluation
from backend.training.actions import PlanAction, action_for
from backend.training.hub import Hub
from backend.training.options import TrainOptions
from backend.training.protocol import TrainerConfig
from backend.training.recorder import Recorder
from backend.training.scorer import Score, Scorer
from storage.records import Stage
from verification.core.verdict import Verdict

_DOING = {
    Stage.WARM_START: "warm start",
    Stage.GRPO: "training",
    Stage.ASSESSMENT: "assessing fresh samples",
    Stage.FINAL: "writing a kernel",
}
_MOST_UNJUDGED_GROUPS = 3


class JobSupervisor:
    def __init__(
        self,
        context: JobContext,
        options: TrainOptions,
        config: TrainerConfig,
        recorder: Recorder,
        hub: Hub | None,
    ) -> None:
        self._context, self._options, self._config = context, options, config
        self._recorder, self._hub = recorder, hub
        self._scorer = Scorer(
            context.job.task, context.job.settings, config.recipe.action, context.executor
        )
        self._scores: list[Score] = []
        self._unjudged_groups = 0
        self._best: float | None = None
        self.stage: Stage | None = None
        self.ending = self.failure = ""
        self._recall_verdicts()

    def begin(self, stage: Stage) -> None:
        self.stage, self._context.message = stage, _DOING[stage]

    def describe(self, card: Mapping[str, Any]) -> None:
        self._recorder.describe({**card, "action": self._config.recipe.action})

    def judge(self, completions: Sequence[str]) -> list[float | None]:
        self._scores = self._scorer.score(completions)
        evaluated = [each for each in self._scores if each.evaluation]
        if any(each.reward is not None for each in evaluated):
            self._unjudged_groups = 0
        elif evaluated:
            self._unjudged_groups += 1
            if self._unjudged_groups >= _MOST_UNJUDGED_GROUPS:
                self.failure = f"completions cannot be evaluated: {evaluated[0].message}"
        return [each.reward for each in self._scores]

    def record(self, stage: Stage, number: int, metrics: Mapping[str, float]) -> None:
        context, config, (scores, self._scores) = self._context, self._config, (self._scores, [])
        if stage is Stage.GRPO:
            metrics = {**metrics, **self._random_plans(number, len(scores))}
        found = self._recorder.add(stage, number, metrics, scores).metrics
        # Some sampled plan meets the target by chance. Only the greedy one shows that it is learnt.
        if stage is (Stage.FINAL if config.recipe.action == "plan" else Stage.GRPO):
            self._best = found.get("best")
        reward = f"mean reward {found['reward']:.3f}" if "reward" in found else "no reward"
        if stage is Stage.WARM_START:
            loss = f"loss {found['loss']:.3f}" if "loss" in found else "no finite loss"
            context.message = f"warm start, step {number} of {config.recipe.warm_steps}: {loss}"
            if number % 10 == 0 or number == config.recipe.warm_steps:
                context.log(context.message.capitalize())
        elif stage is Stage.GRPO:
            context.message = f"step {number} of {config.last_step}: {reward}"
            context.progress = (number - config.manifest.step) / (
                config.last_step - config.manifest.step
            )
            context.log(f"Step {number}: {reward}, {found['correct']} of {len(scores)} correct")
        elif stage is Stage.ASSESSMENT:
            context.log(f"{len(scores)} fresh samples at step {number}: {reward}")
        else:
            context.log(f"Its kernel at step {number}: {scores[0].message}")

    def saved(self) -> None:
        self._context.log(f"Saved {self._config.folder.latest}")
        if self._hub:
            self._context.log(self._hub.upload(self._config.folder))

    def should_end(self) -> bool:
        objective, target = self._context.kit.task.objective, self._options.target_cycles
        cycles = objective.target if target is None or objective.metric != "cycles" else target
        if self._best and cycles and self._best <= cycles:
            self.ending = f"the target of {objective.format(cycles)} is reached"
        elif self._context.elapsed_seconds >= 60 * self._options.minutes:
            self.ending = "the time is up"
        return bool(self.ending) or self.is_stopped()

    def is_stopped(self) -> bool:
        return self._context.halted_as is not None or bool(self.failure)

    def _random_plans(self, step: int, count: int) -> dict[str, float]:
        """What as many evaluations give with no learning. They are no candidates of the model's."""
        action = action_for(self._context.kit, self._config.recipe.action)
        if not isinstance(action, PlanAction) or self.is_stopped():
            return {}
        started, chance = time.monotonic(), random.Random(f"{self._config.manifest.seed} {step}")
        scores = self._scorer.score([action.random_answer(chance) for _ in range(count)])
        objective = self._context.kit.task.objective
        results = (objective.of(each.evaluation.verdict) for each in scores if each.evaluation)
        found = {"random_seconds": time.monotonic() - started}
        if values := [each for each in results if each is not None]:
            found |= {"random_best": min(values), "random_median": statistics.median(values)}
        return found

    def _recall_verdicts(self) -> None:
        results = self._context.store.results
        for job_id in {each.job_id for each in self._recorder.steps}:
            digests = {each.id: each.digest for each in results.candidates_of(job_id)}
            for number, data in results.verdicts_of_job(job_id):
                verdict = Verdict.from_dict(data)
                self._scorer.remember(digests[number], Evaluation(verdict))
                self._recorder.know(digests[number], verdict, number)
