"""The job that judges the candidate it was given."""

from backend.jobs.context import JobContext


def run(context: JobContext) -> None:
    for candidate in context.store.results.unjudged(context.job.id):
        context.message = f"evaluating {candidate.entry}"
        future = context.start_evaluating(candidate)
        while not context.wait_briefly([future]):
            continue
        candidate_id, verdict = context.record(candidate, future)
        context.message = context.kit.task.objective.summarize(verdict)
        seed = "" if verdict.seed is None else f" with seed {verdict.seed}"
        context.log(f"Candidate {candidate_id} is {verdict.status}{seed}: {verdict.message}")
