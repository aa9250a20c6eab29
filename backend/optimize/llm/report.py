"""What a language-model job came to, as JSON data."""

from typing import Any

from backend.catalog import open_task
from backend.optimize.llm.history import Attempt, Outcome, attempts_of
from backend.optimize.proposer import Trial
from backend.runtime.records import as_candidate
from storage.records import Job, JobState
from storage.store import Store
from verification.core.task import Task
from verification.core.verdict import Verdict

Data = dict[str, Any]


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
