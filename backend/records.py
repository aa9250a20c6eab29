"""Translates between the store's rows and the verifier's types, which do not know each other."""

from storage.records import NewCandidate
from storage.store import Store
from verification.candidate import Candidate
from verification.verdict import Verdict


def as_record(candidate: Candidate, proposer: str, parent_id: int | None) -> NewCandidate:
    return NewCandidate(
        candidate.entry, dict(candidate.files), candidate.digest, proposer, parent_id
    )


def as_candidate(record: NewCandidate) -> Candidate:
    return Candidate(record.entry, record.files)


def verdict_of(store: Store, candidate_id: int) -> Verdict | None:
    data = store.results.verdict(candidate_id)
    return Verdict.from_dict(data) if data else None


def verdict_of_evaluation(store: Store, job_id: int) -> Verdict | None:
    """None until the job has judged the candidate that it was given."""
    judged = store.results.of_job(job_id)
    return verdict_of(store, judged[0].candidate_id) if judged else None
