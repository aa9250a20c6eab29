"""Candidates and their verdicts."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Select, case, exists, func, insert, select

from storage.artifacts import ArtifactFolder
from storage.clock import Now
from storage.database import Database
from storage.jobs import add_candidate, update_claimed
from storage.queries import Queries
from storage.records import Job, NewCandidate, Result, StoredCandidate
from storage.schema import artifacts, candidates, verdicts

_LAST_FEW = 200
_RESULTS = select(
    verdicts.c.candidate_id,
    verdicts.c.job_id,
    candidates.c.parent_id,
    candidates.c.proposer,
    verdicts.c.status,
    verdicts.c.objective,
    verdicts.c.reward,
    verdicts.c.replayed,
    verdicts.c.job_seconds,
    verdicts.c.created_at,
    candidates.c.entry,
).join_from(verdicts, candidates, verdicts.c.candidate_id == candidates.c.id)
_RANKED = _RESULTS.where(verdicts.c.objective.is_not(None)).order_by(
    verdicts.c.objective, verdicts.c.id
)


class Results(Queries):
    def __init__(self, database: Database, folder: ArtifactFolder) -> None:
        super().__init__(database)
        self._folder = folder

    def record(
        self,
        job: Job,
        candidate: NewCandidate,
        verdict: Mapping[str, Any],
        *,
        objective: float | None,
        job_seconds: float,
        files: Mapping[str, bytes],
    ) -> int:
        """Store a verdict with its artifacts and candidate, or none. Returns the candidate's id."""
        hashes = {name: self._folder.put(content) for name, content in files.items()}
        with self._database.write() as connection:
            update_claimed(connection, job, elapsed_seconds=job_seconds)
            if isinstance(candidate, StoredCandidate):
                candidate_id = candidate.id
            else:
                candidate_id = add_candidate(connection, job.id, candidate)
            owner = {"job_id": job.id, "candidate_id": candidate_id, "created_at": Now()}
            searchable = {
                key: verdict[key] for key in ("task", "variant", "status", "reward", "replayed")
            }
            connection.execute(
                insert(verdicts).values(
                    objective=objective,
                    job_seconds=job_seconds,
                    data=verdict,
                    **searchable,
                    **owner,
                )
            )
            for name, sha256 in hashes.items():
                file = {"name": name, "sha256": sha256, "size": len(files[name])}
                connection.execute(insert(artifacts).values(**file, **owner))
        return candidate_id

    def candidate(self, candidate_id: int) -> StoredCandidate | None:
        if not 0 < candidate_id < 2**63:
            return None
        return next(iter(self._candidates(candidates.c.id == candidate_id)), None)

    def candidates_of(self, job_id: int, *, proposer: str | None = None) -> list[StoredCandidate]:
        return self._candidates(candidates.c.job_id == job_id, *_proposed_by(proposer))

    def unjudged(self, job_id: int) -> list[StoredCandidate]:
        """The candidates that a job was given and has yet to evaluate."""
        judged = exists().where(verdicts.c.candidate_id == candidates.c.id)
        return self._candidates(candidates.c.job_id == job_id, ~judged)

    def verdict(self, candidate_id: int) -> dict[str, Any] | None:
        query = select(verdicts.c.data).where(verdicts.c.candidate_id == candidate_id)
        with self._database.read() as connection:
            data: dict[str, Any] | None = connection.scalar(
                query.order_by(verdicts.c.id.desc()).limit(1)
            )
        return data

    def of_job(self, job_id: int) -> list[Result]:
        """Oldest first."""
        return self._results(_RESULTS.where(verdicts.c.job_id == job_id).order_by(verdicts.c.id))

    def verdicts_of_job(self, job_id: int) -> list[tuple[int, dict[str, Any]]]:
        """Each with its candidate's id, oldest first."""
        query = select(verdicts.c.candidate_id, verdicts.c.data).where(verdicts.c.job_id == job_id)
        with self._database.read() as connection:
            return [
                (number, data) for number, data in connection.execute(query.order_by(verdicts.c.id))
            ]

    def newest(
        self, task: str, variant: str, limit: int, *, proposer: str | None = None
    ) -> list[Result]:
        query = _RESULTS.where(*_comparable(task, variant, proposer))
        return self._results(query.order_by(verdicts.c.id.desc()).limit(limit))

    def newest_built(self, limit: int, *, leave_out_task: str, also: int | None) -> list[Result]:
        """Of any variant. The candidate `also` comes first."""
        query = _RESULTS.where(
            verdicts.c.task != leave_out_task, verdicts.c.status != "build_error"
        )
        newest = self._results(query.order_by(verdicts.c.id.desc()).limit(limit))
        return self._results(query.where(verdicts.c.candidate_id == also)) + newest

    def fastest(
        self, task: str, variant: str, limit: int, *, proposer: str | None = None
    ) -> list[Result]:
        """Of those that were checked on fresh inputs."""
        query = _RANKED.where(*_comparable(task, variant, proposer), ~verdicts.c.replayed)
        return self._results(query.limit(limit))

    def best_by_variant(self, task: str, ending: str) -> list[tuple[bool, float | None]]:
        """Whether any is correct, and the least objective, for each variant that ends so."""
        correct = func.max(case((verdicts.c.status == "correct", 1), else_=0))
        query = select(correct, func.min(verdicts.c.objective)).where(
            verdicts.c.task == task,
            verdicts.c.variant.endswith(ending, autoescape=True),
            ~verdicts.c.replayed,
        )
        with self._database.read() as connection:
            rows = connection.execute(query.group_by(verdicts.c.variant))
            return [(bool(any_correct), least) for any_correct, least in rows]

    def best_of_job(self, job_id: int) -> Result | None:
        return next(iter(self._results(_RANKED.where(verdicts.c.job_id == job_id).limit(1))), None)

    def revision(self) -> int:
        """Changes whenever a verdict is added, so that viewers can cache what they read."""
        # On a server, transactions may commit in another order than they were given numbers.
        last = select(verdicts.c.id).order_by(verdicts.c.id.desc()).limit(_LAST_FEW).subquery()
        with self._database.read() as connection:
            return int(connection.scalar(select(func.sum(last.c.id))) or 0)

    def _results(self, query: Select[*tuple[Any, ...]]) -> list[Result]:
        with self._database.read() as connection:
            return [Result(*row) for row in connection.execute(query)]

    def _candidates(self, *conditions: ColumnElement[bool]) -> list[StoredCandidate]:
        query = select(candidates).where(*conditions).order_by(candidates.c.id)
        with self._database.read() as connection:
            return [StoredCandidate(**row._asdict()) for row in connection.execute(query)]


def _comparable(task: str, variant: str, proposer: str | None) -> list[ColumnElement[bool]]:
    return [verdicts.c.task == task, verdicts.c.variant == variant, *_proposed_by(proposer)]


def _proposed_by(proposer: str | None) -> list[ColumnElement[bool]]:
    return [candidates.c.proposer == proposer] if proposer else []
