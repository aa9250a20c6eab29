"""The job that judges stored candidates again. Each gets a copy, so that both verdicts are kept."""

from concurrent.futures import Future

from backend.catalog import task_named
from backend.runtime.context import JobContext
from backend.runtime.evaluation import Evaluation
from backend.runtime.options import RECHECK, RecheckOptions
from backend.runtime.records import as_candidate, as_record, verdict_of
from storage.records import NewCandidate
from verification.core.options import read_options
from verification.core.verdict import Status, Verdict

# A time must move by more than the margin that rewards have.
_TIMES, _MARGIN = ("call_microseconds", "speedup"), 0.05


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


def overturns(after: Verdict, before: Verdict) -> bool:
    """A wrong answer counts from any device. Another's limits say nothing about this one's."""
    is_fault = after.status not in (Status.CORRECT, Status.NOT_EVALUATED)
    is_telling = after.status is Status.INCORRECT or after.variant == before.variant
    return before.correct and is_fault and is_telling


def describe(before: Verdict, after: Verdict) -> list[str]:
    """Nothing if the two agree."""
    pairs = {
        "status": (before.status.value, after.status.value),
        "device": (before.device, after.device),
    }
    changes = [f"{name} {old} → {new}" for name, (old, new) in pairs.items() if old != new]
    if before.status != after.status:
        return [*changes, after.message]
    for name in (*task_named(before.task).counts, *_TIMES):
        old, new = before.metrics.get(name), after.metrics.get(name)
        if old and new and abs(new / old - 1) > (_MARGIN if name in _TIMES else 0):
            changes.append(f"{name.replace('_', ' ')} {old:,.6g} → {new:,.6g}")
    if before.reward != after.reward:
        changes.append(f"reward {before.reward:.4g} → {after.reward:.4g}")
    return changes
