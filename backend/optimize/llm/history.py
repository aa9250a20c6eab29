"""A job's samples, each with what became of it."""

from dataclasses import dataclass
from itertools import groupby

from storage.records import Result, Sample
from storage.store import Store
from verification.core.objective import Objective

NO_CODE, WAITING = "no_code", "waiting"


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
