"""What became of each sample of a language-model job, and the job's report as JSON data."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from backend.catalog import open_task
from backend.optimize.proposer import Trial
from backend.runtime.records import as_candidate
from storage.records import Job, JobState, Result, Sample
from storage.store import Store
from verification.core.objective import Objective
from verification.core.task import Task
from verification.core.verdict import Verdict

NO_CODE, WAITING = "no_code", "waiting"
Data = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    sample: Sample
    result: Result | None
    is_repeat: bool
    """Whether its code had been seen before, and so was not evaluated again."""

    @property
    def status(self) -> str:
        return self.result.status if self.result else NO_CODE if self.sample.flaw else WAITING

    def summary(self, objective: Objective) -> str:
        value = self.result.objective if self.result else None
        return self.status.replace("_", " ") if value is None else objective.format(value)


@dataclass(frozen=True)
class Attempt:
    number: int
    outcomes: list[Outcome]

    def tokens(self, kind: str) -> int | None:
        """`input` or `output`. None unless the endpoint told them for every sample."""
        counts = [getattr(each.sample, f"{kind}_tokens") for each in self.outcomes]
        return None if None in counts else sum(counts)

    @property
    def model_seconds(self) -> float:
        """Its requests ran side by side."""
        return max(each.sample.seconds for each in self.outcomes)

    @property
    def seconds(self) -> float:
        """From its first request to its last verdict."""
        began = min(each.sample.created_at - each.sample.seconds for each in self.outcomes)
        ends = [each.sample.created_at for each in self.outcomes]
        ends += [each.result.created_at for each in self.outcomes if each.result]
        return max(ends) - began


def attempts_of(store: Store, job_id: int) -> list[Attempt]:
    samples, ids = store.samples.of_job(job_id), store.samples.candidate_ids(job_id)
    results = {each.candidate_id: each for each in store.results.of_job(job_id)}
    outcomes, seen = [], set()
    for sample in samples:
        result = results.get(ids.get(sample.digest or "", 0))
        is_given = result is not None and result.proposer != "llm"
        outcomes.append(
            Outcome(sample, result, bool(sample.digest) and (is_given or sample.digest in seen))
        )
        seen.add(sample.digest)
    by_attempt = groupby(outcomes, lambda each: each.sample.attempt)
    return [Attempt(number, list(group)) for number, group in by_attempt]


class JobReport:
    def __init__(self, store: Store, job: Job) -> None:
        kit = open_task(job.task, job.settings)
        candidates = {each.id: as_candidate(each) for each in store.results.candidates_of(job.id)}
        self._job, self._task = job, kit.task
        self._trials = {}
        for number, data in store.results.verdicts_of_job(job.id):
            verdict = Verdict.from_dict(data)
            self._trials[number] = Trial(
                number, candidates[number], kit.task.objective.of(verdict), verdict
            )
        self.attempts = attempts_of(store, job.id)
        self._closest = min(self._trials.values(), key=lambda each: each.rank, default=None)

    @property
    def best(self) -> Trial | None:
        """Only a correct candidate is."""
        closest = self._closest
        return closest if closest and closest.verdict and closest.verdict.correct else None

    def summary(self, problem: str) -> Data:
        job, best = self._job, self.best
        status, result = "failed", self._closest and _result(self._closest, self._task)
        if best and best.verdict:
            status = (
                "success"
                if self._task.objective.is_met(best.verdict, job.settings["target_speedup"])
                else "partial"
            )
        error = None if best else job.message
        if job.state is not JobState.FINISHED:
            error = job.message if job.state is JobState.FAILED else f"the job was {job.state}"
        return failed_summary(problem, error) | {
            "status": status,
            "best_speedup": result["speedup"] if result else None,
            "best_code": best and best.candidate.code,
            "best_result": result,
            "attempts": [self._attempt(each) for each in self.attempts],
            "job": job.id,
        }

    def result_of(self, outcome: Outcome) -> Data:
        sample = outcome.sample
        about = {"attempt": sample.attempt, "sample": sample.number, "repeat": outcome.is_repeat}
        about_reply = ("model", "temperature", "input_tokens", "output_tokens", "feedback")
        if outcome.result:
            judged = _result(self._trials[outcome.result.candidate_id], self._task)
        else:
            error = sample.flaw or "the job ended before it was judged"
            judged = {"status": outcome.status, "message": error, "reward": None, "error": error}
            judged |= dict.fromkeys(self._task.reported)
            judged |= {"compile_success": False, "accuracy_pass": False, "speedup": None}
        return judged | about | {name: getattr(sample, name) for name in about_reply}

    def _attempt(self, attempt: Attempt) -> Data:
        return {
            "attempt": attempt.number,
            "input_tokens": attempt.tokens("input"),
            "output_tokens": attempt.tokens("output"),
            "seconds": round(attempt.seconds, 3),
            "samples": [self.result_of(each) for each in attempt.outcomes],
        }


def failed_summary(problem: str, error: str | None) -> Data:
    nothing = dict.fromkeys(("best_speedup", "best_code", "best_result", "job"))
    return {"problem": problem, "status": "failed", **nothing, "attempts": [], "error": error}


def _result(trial: Trial, task: Task) -> Data:
    verdict = trial.verdict
    assert verdict is not None
    return verdict.to_dict() | {
        **{name: verdict.metrics.get(name) for name in task.reported},
        "compile_success": verdict.built,
        "accuracy_pass": verdict.correct,
        "speedup": verdict.speedup,
        "error": None if verdict.correct else verdict.message,
        "candidate": trial.candidate_id,
    }
