"""Who has the best result on a workload, and who had it before."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import NamedTuple

from backend.catalog import task_named
from backend.runtime.options import RECHECK
from storage.records import AGENT, PERSON, POLICY, Job, Result
from storage.store import Store
from verification.estimate.ranking import COUNTS_CHECKED

KINDS = {
    PERSON: "person",
    AGENT: "agent",
    "search": "search",
    "llm": "language model",
    POLICY: "trained model",
}
_UNNAMED = {"search": "The search", "llm": "A language model", POLICY: "A model in training"}


class Entry(NamedTuple):
    name: str
    kind: str
    result: Result


@dataclass(frozen=True)
class Leaderboard:
    entries: Sequence[Entry]
    """Each name's best, from the best. Of equals, the earlier comes first."""

    def place_of(self, entry: Entry) -> int:
        """Equal results share a place."""
        values = [each.result.objective or 0 for each in self.entries]
        return 1 + bisect_left(values, entry.result.objective or 0)


def is_estimated(variant: str) -> bool:
    return variant.rpartition(" on ")[2].startswith("emulator")


def leaderboard_of(store: Store, task: str, variant: str) -> Leaderboard:
    """A variant names its device, so times and estimates never share a board."""
    contenders = store.rankings.contenders(task, variant, _required_metric(variant), RECHECK)
    best: dict[str, Entry] = {}
    for entry in credited(store, contenders):
        best.setdefault(entry.name.casefold(), entry)
    return Leaderboard(list(best.values()))


def leads_of(store: Store, task: str, variant: str) -> list[Entry]:
    """Each result that took the lead, oldest first. It visits all results that beat the first."""
    return credited(store, store.rankings.leads(task, variant, _required_metric(variant)))


def _required_metric(variant: str) -> str:
    return COUNTS_CHECKED if is_estimated(variant) else ""


def credited(store: Store, results: Sequence[Result]) -> list[Entry]:
    origins = [_origin_of(store, each) for each in results]
    jobs = store.jobs.with_ids({job_id for job_id, _ in origins})
    return [
        Entry(name_of(jobs[job_id], proposer), KINDS.get(proposer, proposer), result)
        for result, (job_id, proposer) in zip(results, origins, strict=True)
        if job_id in jobs
    ]


def name_of(job: Job, proposer: str) -> str:
    """The job's author has the credit for all of it. With none, a model goes by its own name."""
    model = PurePath(str(job.settings.get("model") or "")).name
    own = {"llm": model, POLICY: job.settings.get("name")}.get(proposer)
    return str(job.settings.get("author") or own or _UNNAMED.get(proposer, "Unnamed"))


def relaxed_checks(job: Job) -> list[str]:
    """The settings by which it was judged otherwise than is usual, unless more strictly."""
    task = task_named(job.task)
    given = ((x, job.settings.get(x.name)) for x in task.options if x.name in task.strictness)
    return [
        option.flag + ("" if option.is_switch else f" {value}")
        for option, value in given
        if value not in (None, option.default)
        and not (isinstance(option.default, float) and value < option.default)
    ]


def _origin_of(store: Store, result: Result) -> tuple[int, str]:
    """The job and the proposer. A recheck's copy has those of what it copied."""
    job_id, proposer, parent_id = result.job_id, result.proposer, result.parent_id
    while proposer == RECHECK and (parent := store.results.candidate(parent_id or 0)):
        job_id, proposer, parent_id = parent.job_id, parent.proposer, parent.parent_id
    return job_id, proposer
