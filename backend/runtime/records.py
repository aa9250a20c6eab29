"""Translates between the store's rows and the verifier's types, which do not know each other."""

import json
from typing import Any

from storage.records import NewCandidate
from storage.store import Store
from verification.core.candidate import Candidate
from verification.core.verdict import Verdict
from verification.cuda.profiles.profile import Profile, hints_from

SAMPLES_PASSED = "samples_passed"
DATASET_ARTIFACT = "dataset.jsonl"
BASELINES_ARTIFACT = "baselines.json"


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


def baselines_of(store: Store, job_id: int) -> dict[str, Any]:
    """What a finished `baselines` job measured."""
    report: dict[str, Any] = json.loads(store.artifacts.read_of_job(job_id, BASELINES_ARTIFACT))
    return report


def profile_of(store: Store, task: str, digest: str) -> Profile | None:
    data = store.profiles.newest(task, digest)
    return Profile.from_dict(data) if data else None


def hints_of(profile: Profile, verdict: Verdict | None) -> list[str]:
    """A verdict's time says nothing of a profile from another machine."""
    timed = verdict.metrics.get("call_microseconds") if verdict else None
    return list(hints_from(profile, None if profile.imported_from else timed))
