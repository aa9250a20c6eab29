"""Turns completions into the task's own rewards, by way of the shared verifier."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from backend.catalog import open_task, task_settings
from backend.optimize.llm.replies import NoCodeError
from backend.runtime.evaluation import Evaluation, evaluate_with_artifacts
from backend.runtime.executor import Executor
from backend.training.actions import COPY_PENALTY, Action, action_for
from verification.core.candidate import Candidate
from verification.core.timing import MARGIN
from verification.core.verdict import Verdict


@dataclass(frozen=True)
class Score:
    text: str
    reward: float | None
    """None if our side could not judge it. That leaves it out of its group's advantages."""
    message: str
    reached: int = 0
    """How many levels of the funnel it passed."""
    candidate: Candidate | None = None
    evaluation: Evaluation | None = None
    """The same object for every completion that shared it."""


class Scorer:
    def __init__(
        self, task: str, settings: Mapping[str, object], action: str | Action, executor: Executor
    ) -> None:
        self.kit = open_task(task, settings)
        # Only the task's own: a run's `seed` would be taken for the seed of a replay.
        self._task, self._settings, self._executor = task, task_settings(task, settings), executor
        self._action = action_for(self.kit, action) if isinstance(action, str) else action
        self._objective = self.kit.task.objective
        self._is_plan = action == "plan"
        self._cache: dict[str, Evaluation] = {}

    def remember(self, digest: str, evaluation: Evaluation) -> None:
        """Only plans are kept: a kernel with a race must not live on one lucky verdict."""
        verdict = evaluation.verdict
        task = self.kit.task
        is_trusted = verdict.verifier_version >= task.trusted_since and verdict.reward is not None
        if self._is_plan and verdict.variant == task.variant and is_trusted:
            self._cache[digest] = Evaluation(verdict)

    def score(self, completions: Sequence[str]) -> list[Score]:
        """They are evaluated side by side, and equal ones once."""
        answers = [self._answer_in(text) for text in completions]
        distinct = {each.digest: each for each in answers if isinstance(each, Candidate)}
        futures = {
            digest: self._executor.submit(
                evaluate_with_artifacts, self._task, self._settings, candidate
            )
            for digest, candidate in distinct.items()
            if digest not in self._cache
        }
        judged = {
            digest: self._cache.get(digest) or self._result(futures[digest]) for digest in distinct
        }
        for digest in futures:
            self.remember(digest, judged[digest])
        return [
            self._scored(text, answer, judged[answer.digest])
            if isinstance(answer, Candidate)
            else Score(text, self._objective.lowest_reward, answer)
            for text, answer in zip(completions, answers, strict=True)
        ]

    def _answer_in(self, completion: str) -> Candidate | str:
        """Or why there is none."""
        try:
            return self._action.candidate_in(completion)
        except NoCodeError as error:
            return str(error)

    def _result(self, future: Future[Evaluation]) -> Evaluation:
        try:
            return future.result()
        except ChildProcessError as error:
            return Evaluation(
                self.kit.task.not_evaluated(f"the evaluating process failed: {error}")
            )

    def _scored(self, text: str, candidate: Candidate, evaluation: Evaluation) -> Score:
        verdict = evaluation.verdict
        reward, message = verdict.reward, verdict.message
        if reward is not None and self._action.is_copy(candidate):
            floor = 0 if self._objective.lowest_reward >= 0 else -float("inf")
            reward, message = max(reward - COPY_PENALTY, floor), f"It copies an example. {message}"
        return Score(text, reward, message, self._reached(verdict), candidate, evaluation)

    def _reached(self, verdict: Verdict) -> int:
        # Where no reward is negative, the lowest is for code that does not parse.
        lowest = self._objective.lowest_reward
        passed = (
            lowest < 0 or verdict.reward != lowest,
            verdict.built,
            verdict.correct,
            (verdict.speedup or 0) > MARGIN,
            self._objective.is_met(verdict),
        )
        return (*passed, False).index(False)
