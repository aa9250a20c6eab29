"""The optimization loop: propose, evaluate, record and feed back, until time is up."""

from concurrent.futures import Future
from contextlib import closing

from backend.catalog import PROPOSERS
from backend.optimize.options import OptimizeOptions
from backend.optimize.proposer import Proposer, Trial
from backend.runtime.context import JobContext
from backend.runtime.errors import JobFailedError
from backend.runtime.evaluation import Evaluation
from backend.runtime.records import as_candidate, as_record
from backend.runtime.summary import summary_of_search
from storage.records import PERSON, NewCandidate, StoredCandidate
from verification.core.options import read_options
from verification.core.verdict import Status, Verdict

# So many verdicts in a row that we could not give mean that our side is broken.
_MOST_HARNESS_FAULTS = 5


class HarnessError(JobFailedError):
    pass


def run(context: JobContext) -> None:
    _Loop(context).run()


class _Loop:
    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._options = read_options(OptimizeOptions, context.job.settings)
        self._objective = context.kit.task.objective
        entry = PROPOSERS[self._options.proposer]
        options = entry.read_options(context.job.settings)
        given = context.store.results.candidates_of(context.job.id, proposer=PERSON)
        start = as_candidate(given[0]) if given else None
        self._proposer: Proposer = entry.load()(context, start, *options)
        self._in_flight: dict[Future[Evaluation], NewCandidate] = {}
        self._trials = self._harness_faults = 0
        self._why_unjudged = ""
        self._best: float | None = None

    def run(self) -> None:
        with closing(self._proposer):
            self._recall_earlier_attempts()
            for given in self._context.store.results.unjudged(self._context.job.id):
                self._in_flight[self._context.start_evaluating(given)] = given
            self._work()
        if self._why_unjudged:  # Not one verdict was given, so "none correct" would mislead.
            raise HarnessError(f"candidates cannot be evaluated: {self._why_unjudged}")

    def _work(self) -> None:
        context, proposer = self._context, self._proposer
        while (goes_on := self._goes_on()) or self._is_judging_a_given_candidate():
            if goes_on:
                self._keep_executor_busy()
            self._show_progress()
            if not self._in_flight and not proposer.is_busy:
                context.log(f"It ends: {proposer.status or 'there is nothing more to try'}.")
                break
            for future in context.wait_briefly(self._in_flight):
                self._record(self._in_flight.pop(future), future)
            self._show_progress()

    def _goes_on(self) -> bool:
        """Even the shortest search waits for one verdict."""
        in_time = self._context.elapsed_seconds < self._options.seconds
        return in_time or self._proposer.wind_down() or not self._trials

    def _show_progress(self) -> None:
        context, status = self._context, self._proposer.status
        spent = context.elapsed_seconds / self._options.seconds
        context.progress = min(1, max(spent, self._proposer.progress))
        summary = summary_of_search(self._trials, self._best, self._objective)
        context.message = summary + (f"; {status}" if status else "")

    def _is_judging_a_given_candidate(self) -> bool:
        return any(isinstance(each, StoredCandidate) for each in self._in_flight.values())

    def _recall_earlier_attempts(self) -> None:
        results, job_id = self._context.store.results, self._context.job.id
        stored = {each.id: each for each in results.candidates_of(job_id)}
        for number, data in dict(results.verdicts_of_job(job_id)).items():
            if (verdict := Verdict.from_dict(data)).status is Status.NOT_EVALUATED:
                # What was missing may have been mended.
                self._in_flight[self._context.start_evaluating(stored[number])] = stored[number]
            else:
                self._observe(number, stored[number], verdict)

    def _keep_executor_busy(self) -> None:
        while len(self._in_flight) < self._context.executor.width:
            proposal = self._proposer.propose()
            if proposal is None:
                return
            candidate = as_record(proposal.candidate, self._options.proposer, proposal.parent_id)
            self._in_flight[self._context.start_evaluating(candidate)] = candidate

    def _record(self, candidate: NewCandidate, future: Future[Evaluation]) -> None:
        context = self._context
        candidate_id, verdict = context.record(candidate, future)
        objective = self._objective.of(verdict)
        measured = {} if verdict.reward is None else {"reward": verdict.reward}
        if self._observe(candidate_id, candidate, verdict) and objective:
            measured[f"best_{self._objective.metric}"] = objective
            best = self._objective.format(objective)
            context.log(f"New best: {best} (candidate {candidate_id})")
        elif not verdict.correct and (candidate.proposer == PERSON or not self._proposer.narrates):
            context.log(f"Candidate {candidate_id} is {verdict.status}: {verdict.message}")
        context.store.journal.measure(context.job.id, self._trials, measured)

        unjudged = verdict.status is Status.NOT_EVALUATED
        self._harness_faults = self._harness_faults + 1 if unjudged else 0
        self._why_unjudged = verdict.message if self._harness_faults == self._trials else ""
        if self._harness_faults >= _MOST_HARNESS_FAULTS:
            raise HarnessError(f"candidates cannot be evaluated: {verdict.message}")

    def _observe(self, candidate_id: int, candidate: NewCandidate, verdict: Verdict) -> bool:
        """Returns whether this is a new best."""
        objective = self._objective.of(verdict)
        self._proposer.observe(Trial(candidate_id, as_candidate(candidate), objective, verdict))
        self._trials += 1
        improved = objective is not None and (self._best is None or objective < self._best)
        if improved:
            self._best = objective
        return improved
