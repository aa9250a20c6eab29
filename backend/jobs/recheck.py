"""The job that judges stored candidates again. Each gets a copy, so that both verdicts are kept."""

from concurrent.futures import Future

from backend.evaluation import Evaluation
from backend.jobs.context import JobContext
from backend.jobs.options import RecheckOptions
from backend.rechecks import RECHECK, describe, overturns
from backend.records import as_candidate, as_record, verdict_of
from storage.records import NewCandidate
from verification.options import read_options


def run(context: JobContext) -> None:
    results = context.store.results
    wanted = read_options(RecheckOptions, context.job.settings).numbers
    done = {each.parent_id for each in results.of_job(context.job.id)}
    waiting = [each for each in reversed(wanted) if each not in done]
    in_flight: dict[Future[Evaluation], NewCandidate] = {}
    while waiting or in_flight:
        while waiting and len(in_flight) < context.executor.width:
            if stored := results.candidate(waiting.pop()):
                copy = as_record(as_candidate(stored), RECHECK, stored.id)
                in_flight[context.start_evaluating(copy)] = copy
        for future in context.wait_briefly(in_flight):
            _record(context, in_flight.pop(future), context.evaluation_of(future))
        judged = len(wanted) - len(waiting) - len(in_flight)
        context.progress = judged / len(wanted)
        context.message = f"{judged:,} of {len(wanted):,} rechecked"


def _record(context: JobContext, copy: NewCandidate, evaluation: Evaluation) -> None:
    before = verdict_of(context.store, copy.parent_id or 0)
    # A race that is missed this time is no less there.
    is_overturned = before and (before.overturned or overturns(evaluation.verdict, before))
    context.keep(copy, evaluation, overturns=copy.parent_id if is_overturned else None)
    if before and (changes := describe(before, evaluation.verdict)):
        context.log(f"Candidate {copy.parent_id}: {'; '.join(changes)}")
