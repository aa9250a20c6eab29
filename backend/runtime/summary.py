"""A search's result in one line."""

from contextlib import suppress
from dataclasses import replace

from backend.catalog import kind_named, open_task_of
from storage.records import Job, JobState
from storage.store import Store
from verification.core.errors import InputError
from verification.core.objective import Objective


def summary_of_search(evaluated: int, best: float | None, objective: Objective) -> str:
    return f"{evaluated:,} evaluated, " + (
        f"best {objective.format(best)}" if best else "none correct"
    )


def with_true_summary(store: Store, job: Job) -> Job:
    """A search that was cut short may have stored verdicts after its last heartbeat."""
    was_cut_short = job.attempt and job.state in (JobState.INTERRUPTED, JobState.STOPPED)
    if was_cut_short and kind_named(job.kind).is_run:
        evaluated = sum(store.tallies.by_status(job_id=job.id).values())
        best = store.results.best_of_job(job.id)
        _, separator, status = job.message.partition("; ")
        with suppress(InputError):  # Its problem's file is on a host that shares none.
            objective = open_task_of(job).task.objective
            summary = summary_of_search(evaluated, best.objective if best else None, objective)
            return replace(job, message=summary + separator + status)
    return job
