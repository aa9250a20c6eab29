"""Writes a run's steps, completions and verdicts to the store."""

import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from backend.optimize.llm.history import NO_CODE
from backend.runtime.context import JobContext
from backend.runtime.records import as_record
from backend.training.scorer import Score
from backend.training.summary import FUNNEL, warning_about
from storage.records import POLICY, AlertKind, Stage, Step
from verification.core.verdict import Verdict


class Recorder:
    def __init__(self, context: JobContext, name: str, step: int | None) -> None:
        """`step` is that of the weights that training goes on from, if any."""
        self._context, self._runs, self._name = context, context.store.runs, name
        self.run_id = self._runs.take_over(context.job, name, step)
        self.steps: list[Step] = [*self._runs.steps(self.run_id)]
        self._recorded: dict[tuple[str, int | None], int] = {}

    def describe(self, card: Mapping[str, Any]) -> None:
        self._runs.describe(self._context.job, self.run_id, card)

    def know(self, digest: str, verdict: Verdict, candidate_id: int) -> None:
        """A verdict that is in the store already. Its seed tells it from another on equal code."""
        self._recorded[digest, verdict.seed] = candidate_id

    def add(
        self,
        stage: Stage,
        number: int,
        logs: Mapping[str, float],
        scores: Sequence[Score] = (),
        group: int = 0,
    ) -> Step:
        context, warned = self._context, warning_about(self.steps)
        completions = [self.completion(each) for each in scores]
        measured = {**(_statistics(completions, group or len(scores)) if scores else {}), **logs}
        metrics = {name: value for name, value in measured.items() if math.isfinite(value)}
        step = Step(context.job.id, stage.value, number, metrics)
        self._runs.add_step(context.job, self.run_id, step, completions)
        self.steps = [
            each for each in self.steps if (each.stage, each.number) != (stage, number)
        ] + [step]
        if warning := warning_about(self.steps):
            context.store.alerts.note(AlertKind.COLLAPSED_REWARD, f"run {self._name}", warning)
            if warning != warned:
                context.log(warning)
        return step

    def add_episode(self, number: int, turns: Sequence[Mapping[str, Any]], seconds: float) -> None:
        """An environment's episode is a step of its own, and counts as its best turn."""
        best = max(turns, key=lambda each: -math.inf if each["reward"] is None else each["reward"])
        metrics = _statistics([best], 1) | {"seconds": seconds, "turns": len(turns)}
        step = Step(self._context.job.id, Stage.EPISODE.value, number, metrics)
        self._runs.add_step(self._context.job, self.run_id, step, turns)

    def completion(self, score: Score) -> dict[str, Any]:
        """Its verdict is stored, unless it is already."""
        row = {
            "text": score.text,
            "reward": score.reward,
            "message": score.message,
            "reached": score.reached,
        }
        if not (score.candidate and score.evaluation):
            return row | {"status": NO_CODE, "objective": None, "speedup": None, "candidate": None}
        kit, verdict, digest = self._context.kit, score.evaluation.verdict, score.candidate.digest
        if (digest, verdict.seed) not in self._recorded:
            candidate = as_record(score.candidate, POLICY, None)
            self.know(digest, verdict, self._context.keep(candidate, score.evaluation))
        return row | {
            "status": verdict.status.value,
            "objective": kit.task.objective.of(verdict),
            "speedup": verdict.speedup,
            "candidate": self._recorded[digest, verdict.seed],
        }


def _statistics(completions: Sequence[Mapping[str, Any]], group: int) -> dict[str, float]:
    def known(key: str, among: Sequence[Mapping[str, Any]] = completions) -> list[float]:
        return [each[key] for each in among if each[key] is not None]

    groups = [completions[at : at + group] for at in range(0, len(completions), group)]
    found: dict[str, float] = {
        "episodes": len(completions),
        "judged": len(known("reward")),
        "distinct": len({each["text"].strip() for each in completions}),
        "equal_groups": statistics.mean(len(set(known("reward", each))) <= 1 for each in groups),
        **{
            name: sum(each["reached"] > level for each in completions)
            for level, name in enumerate(FUNNEL)
        },
    }
    if rewards := known("reward"):
        found |= {
            "reward": statistics.mean(rewards),
            "reward_spread": statistics.stdev(rewards) if rewards[1:] else 0,
        }
    if objectives := known("objective"):
        found |= {"best": min(objectives), "median": statistics.median(objectives)}
    if speedups := known("speedup"):
        found["best_speedup"] = max(speedups)
    return found
