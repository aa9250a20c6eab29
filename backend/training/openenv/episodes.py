"""The rules of an episode, and its record. Nothing here knows OpenEnv."""

import itertools
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any

from backend.optimize.llm.prompt import feedback_on, feedback_on_flaw, write_prompt
from backend.runtime.context import JobContext
from backend.training.actions import GivenCode
from backend.training.recorder import Recorder
from backend.training.scorer import Score, Scorer
from verification.cuda.task import gpu_of


class EpisodeJudge:
    """What all episodes of a job share."""

    def __init__(
        self, context: JobContext, turns: int, baselines: Sequence[Mapping[str, Any]]
    ) -> None:
        job, kit = context.job, context.kit
        self._context, self.prompter, self.turns = context, kit.prompter, turns
        self._scorer = Scorer(job.task, job.settings, GivenCode(kit), context.executor)
        self._recorder = Recorder(context, f"{kit.subject} (environment {job.id})", step=2**31 - 1)
        self._numbers = itertools.count(len(self._recorder.steps) + 1)
        self._lock, self.objective, gpu = threading.Lock(), kit.task.objective, gpu_of(kit.task)
        self.prompt = write_prompt(kit.prompter.statement, kit.prompter, None, {})
        self.facts = {
            "baselines": [*map(dict, baselines)],
            "hardware": {"device": kit.task.device, "architecture": gpu and gpu.target},
            "max_turns": turns,
        }

    def score(self, code: str) -> tuple[Score, dict[str, Any]]:
        """The verdict is stored before anybody hears of it."""
        (score,) = self._scorer.score([code])
        self._context.check_halt()  # A shutdown ends evaluations, which is no verdict on them.
        with self._lock:
            return score, self._recorder.completion(score)

    def record(self, turns: Sequence[Mapping[str, Any]], seconds: float) -> None:
        with self._lock:
            number = next(self._numbers)
            self._recorder.add_episode(number, turns, seconds)
            self._context.message = f"{number:,} episodes so far"


class Episode:
    def __init__(self, judge: EpisodeJudge) -> None:
        self._judge, self._started = judge, time.monotonic()
        self._turns: list[dict[str, Any]] = []
        self.is_done = False

    @property
    def turn(self) -> int:
        return len(self._turns)

    def opening(self) -> dict[str, Any]:
        return self._observation(self._judge.prompt)

    def step(self, code: str) -> dict[str, Any]:
        if self.is_done:
            raise ValueError("the episode has ended; call reset")
        judge = self._judge
        score, row = judge.score(code)
        self._turns.append(row)
        verdict = score.evaluation and score.evaluation.verdict
        if self.turn >= judge.turns or (verdict and judge.objective.has_top_reward(verdict)):
            self.end()
        if not (verdict and score.candidate):
            return self._observation(feedback_on_flaw(score.message), reward=score.reward)
        text = feedback_on(score.candidate, verdict, judge.prompter)
        return self._observation(text, reward=score.reward, verdict=verdict.to_dict())

    def end(self) -> None:
        """One that is abandoned is recorded too, as far as it came."""
        was_done, self.is_done = self.is_done, True
        if self._turns and not was_done:
            self._judge.record(self._turns, time.monotonic() - self._started)

    def _observation(self, text: str, **more: object) -> dict[str, Any]:
        rewards = [each["reward"] for each in self._turns if each["reward"] is not None]
        own = {"turn": self.turn, "best_reward": max(rewards, default=None), "done": self.is_done}
        return {"text": text, **self._judge.facts, **own, **more}
