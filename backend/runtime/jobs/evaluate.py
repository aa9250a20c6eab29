"""The job that judges the candidate it was given."""

from backend.runtime.context import JobContext
from backend.runtime.records import SAMPLES_PASSED
from storage.records import StoredCandidate
from verification.core.pac import statement_asked_by


def run(context: JobContext) -> None:
    for candidate in context.store.results.unjudged(context.job.id):
        _evaluate(context, candidate)


def _evaluate(context: JobContext, candidate: StoredCandidate) -> None:
    samples = statement_asked_by(context.job.settings).samples
    passed = recorded = 0

    def watch(doing: str, passed_now: int) -> None:
        nonlocal passed
        passed = passed_now
        context.message, context.progress = f"{candidate.entry}: {doing}", min(passed / samples, 1)

    context.message = f"evaluating {candidate.entry}"
    future, done = context.start_evaluating(candidate, watch), False
    while not done:
        done = bool(context.wait_briefly([future]))
        if passed != recorded:
            recorded = passed
            context.store.journal.measure(context.job.id, recorded, {SAMPLES_PASSED: recorded})
    candidate_id, verdict = context.record(candidate, future)
    context.message = context.kit.task.objective.summarize(verdict)
    seed = "" if verdict.seed is None else f" with seed {verdict.seed}"
    context.log(f"Candidate {candidate_id} is {verdict.status}{seed}: {verdict.message}")
