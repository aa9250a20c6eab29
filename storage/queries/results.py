"""Candidates and their verdicts."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, case, exists, func, insert, select, update

from storage.clock import Now
from storage.database import Database
from storage.queries.artifacts import ArtifactFolder
from storage.queries.base import Queries
from storage.queries.deletion import deletions_in
from storage.queries.jobs import add_candidate, update_claimed
from storage.queries.tallies import count_verdicts
from storage.records import PERSON, Job, Mark, NewCandidate, Result, StoredCandidate
from storage.schema import artifacts, candidates, tallies, verdicts

_NO_FAULT = "correct", "not_evaluated"
_LAST_FEW, _COMPARED, _TWINS = 200, 5_000, 20
RESULTS = select(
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
    verdicts.c.mark,
    verdicts.c.variant,
).join_from(verdicts, candidates, verdicts.c.candidate_id == candidates.c.id)
RANKED = RESULTS.where(verdicts.c.objective.is_not(None)).order_by(
    verdicts.c.objective, verdicts.c.id
)
_MARK = func.coalesce(verdicts.c.mark, "")
_STANDS = _MARK.not_in((Mark.OVERTURNED.value, Mark.DELETED.value))
_IS_OWN = _MARK.not_in((Mark.IMPORTED.value, Mark.DELETED.value))
COUNTS = ~verdicts.c.replayed & verdicts.c.mark.is_(None)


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
        overturns: int | None = None,
    ) -> int:
        """Store a verdict with its artifacts and candidate, or none. Returns the candidate's id.

        `overturns` is an earlier candidate with this code, which is then no longer ranked under
        any number.
        """
        hashes = {name: self._folder.put(content) for name, content in files.items()}
        with self._database.write() as connection:
            self._folder.hold(connection, {hashes[name]: files[name] for name in files})
            update_claimed(connection, job, elapsed_seconds=job_seconds)
            if isinstance(candidate, StoredCandidate):
                candidate_id = candidate.id
            else:
                candidate_id = add_candidate(connection, job.id, candidate)
            owner = {"job_id": job.id, "candidate_id": candidate_id, "created_at": Now()}
            row = {key: verdict[key] for key in ("task", "variant", "status", "reward", "replayed")}
            row |= {"objective": objective, "job_seconds": job_seconds, "data": verdict, **owner}
            connection.execute(
                insert(verdicts).values(is_by_hand=candidate.proposer == PERSON, **row)
            )
            count_verdicts(connection, [row])
            for name, sha256 in hashes.items():
                file = {"name": name, "sha256": sha256, "size": len(files[name])}
                connection.execute(insert(artifacts).values(**file, **owner))
            if overturns:
                variants = select(verdicts.c.variant).where(
                    verdicts.c.candidate_id.in_([overturns, candidate_id])
                )
                twins = select(candidates.c.id).filter_by(digest=candidate.digest)
                alike = verdicts.c.candidate_id.in_(twins), verdicts.c.variant.in_(variants)
                earlier = update(verdicts).where(*alike).filter_by(status="correct", mark=None)
                connection.execute(earlier.values(mark=Mark.OVERTURNED.value))
        return candidate_id

    def candidate(self, candidate_id: int) -> StoredCandidate | None:
        if not 0 < candidate_id < 2**63:
            return None
        return next(iter(self._candidates(candidates.c.id == candidate_id)), None)

    def candidates_of(
        self,
        job_id: int,
        *,
        proposer: str | None = None,
        entry: str | None = None,
        limit: int | None = None,
    ) -> list[StoredCandidate]:
        by = [candidates.c.proposer == proposer] if proposer else []
        by += [candidates.c.entry == entry] if entry else []
        return self._candidates(candidates.c.job_id == job_id, *by, limit=limit)

    def first_ancestor(self, candidate_id: int) -> StoredCandidate:
        """Where its line of parents begins, or first meets a person's code."""
        own = select(*candidates.c["id", "parent_id", "proposer"])
        line = own.where(candidates.c.id == candidate_id).cte(recursive=True)
        goes_on = candidates.c.id == line.c.parent_id, line.c.proposer != PERSON
        line = line.union(own.where(*goes_on))
        return self._candidates(candidates.c.id == select(func.min(line.c.id)).scalar_subquery())[0]

    def children(self, candidate_id: int, proposer: str) -> list[Result]:
        """Oldest first."""
        own = candidates.c.parent_id == candidate_id, candidates.c.proposer == proposer
        return self._results(RESULTS.where(*own).order_by(candidates.c.id))

    def faults(self, task: str, proposers: Collection[str], limit: int) -> list[Result]:
        """The newest results that were the candidates' own fault."""
        is_fault = tallies.c.status.not_in(_NO_FAULT)
        newest = select(tallies.c.job_id).filter_by(task=task).where(is_fault).distinct()
        newest = newest.order_by(tallies.c.job_id.desc()).limit(limit)
        query = RESULTS.where(candidates.c.job_id.in_(newest), candidates.c.proposer.in_(proposers))
        query = query.where(verdicts.c.status.not_in(_NO_FAULT))
        return self._results(query.order_by(candidates.c.id.desc()).limit(limit))

    def correct_children(self, parent_ids: Collection[int]) -> list[Result]:
        """Oldest first."""
        query = RESULTS.where(candidates.c.parent_id.in_(parent_ids), COUNTS)
        return self._results(query.where(verdicts.c.status == "correct").order_by(candidates.c.id))

    def unjudged(self, job_id: int) -> list[StoredCandidate]:
        """The candidates that a job was given and has yet to evaluate."""
        judged = exists().where(verdicts.c.candidate_id == candidates.c.id)
        return self._candidates(candidates.c.job_id == job_id, ~judged)

    def verdict(self, candidate_id: int) -> dict[str, Any] | None:
        query = select(verdicts.c.data, verdicts.c.mark).filter_by(candidate_id=candidate_id)
        with self._database.read() as connection:
            found = connection.execute(query.order_by(verdicts.c.id.desc()).limit(1)).first()
        if found is None:
            return None
        return {**found.data, **({"overturned": True} if found.mark == Mark.OVERTURNED else {})}

    def of_job(self, job_id: int, limit: int | None = None) -> list[Result]:
        """Oldest first."""
        query = RESULTS.where(verdicts.c.job_id == job_id).order_by(verdicts.c.id)
        return self._results(query.limit(limit))

    def verdicts_of_job(self, job_id: int) -> list[tuple[int, dict[str, Any]]]:
        """Each with its candidate's id, oldest first."""
        query = select(verdicts.c.candidate_id, verdicts.c.data).where(verdicts.c.job_id == job_id)
        with self._database.read() as connection:
            return [
                (number, data) for number, data in connection.execute(query.order_by(verdicts.c.id))
            ]

    def verdicts_of_code(self, task: str, digest: str) -> dict[int, dict[str, Any]]:
        """The newest correct ones that count, by candidate."""
        twins = select(candidates.c.id).filter_by(digest=digest)
        query = select(verdicts.c.candidate_id, verdicts.c.data).where(
            verdicts.c.candidate_id.in_(twins), verdicts.c.status + "" == "correct", COUNTS
        )
        query = query.where(_task_in([task])).order_by(verdicts.c.id.desc()).limit(_TWINS)
        with self._database.read() as connection:
            return dict(connection.execute(query).all())

    def series_of_job(self, job_id: int, after: int, limit: int) -> Sequence[Sequence[Any]]:
        """For charts, from an index alone: the verdict's id, candidate, objective and time."""
        objective = case((~verdicts.c.replayed & _STANDS, verdicts.c.objective))
        query = select(verdicts.c.id, verdicts.c.candidate_id, objective, verdicts.c.job_seconds)
        query = query.where(verdicts.c.job_id == job_id, verdicts.c.id > after)
        return self._tuples(query.order_by(verdicts.c.id).limit(limit))

    def series(self, task: str, variant: str, after: int, limit: int) -> Sequence[Sequence[Any]]:
        """The same of any job, with the time of day. Of more than `limit`, the newest."""
        query = select(*verdicts.c["id", "candidate_id", "objective", "created_at"])
        query = query.where(*comparable(task, variant), COUNTS, verdicts.c.id > after)
        return self._tuples(query.order_by(verdicts.c.id.desc()).limit(limit))[::-1]

    def newest(self, task: str, variant: str, limit: int, *, by_hand: bool = False) -> list[Result]:
        query = RESULTS.where(*comparable(task, variant, by_hand=by_hand), _IS_OWN)
        return self._results(query.order_by(verdicts.c.id.desc()).limit(limit))

    def newest_built(self, limit: int, *, tasks: Collection[str], also: int | None) -> list[Result]:
        """The newest results that built, in any variant. The candidate `also` comes first."""
        built = RESULTS.where(verdicts.c.status != "build_error")
        newest = built.where(_IS_OWN).order_by(verdicts.c.id.desc()).limit(limit)
        found = [x for task in tasks for x in self._results(newest.where(verdicts.c.task == task))]
        named = self._results(built.where(verdicts.c.candidate_id == (also or 0), _task_in(tasks)))
        return named + sorted(found, key=lambda each: -each.candidate_id)[:limit]

    def fastest(
        self, task: str, variant: str, limit: int, *, by_hand: bool = False
    ) -> list[Result]:
        """The best results that were checked here on fresh inputs, and are not overturned."""
        query = RANKED.where(*comparable(task, variant, by_hand=by_hand), COUNTS)
        return self._results(query.limit(limit))

    def searched_by_file(self, task: str, variant: str, job_id: int | None) -> dict[str, float]:
        """The least objective by the main file's name, among the newest that no person gave."""
        own = [verdicts.c.job_id == job_id] if job_id else comparable(task, variant)
        newest = RESULTS.where(*own, COUNTS, candidates.c.proposer != PERSON)
        found = newest.order_by(verdicts.c.id.desc()).limit(_COMPARED).subquery()
        query = select(found.c.entry, func.min(found.c.objective)).group_by(found.c.entry)
        with self._database.read() as connection:
            return dict(connection.execute(query).all())

    def best_by_variant(self, task: str, ending: str) -> list[tuple[bool, float | None, bool]]:
        """By variant: whether any is correct, the least objective, and whether any was judged."""
        variants = select(tallies.c.variant).distinct().filter_by(task=task)
        variants = variants.where(tallies.c.variant.endswith(ending, autoescape=True))
        found = []
        with self._database.read() as connection:
            for variant in connection.scalars(variants).all():
                own = select(verdicts.c.objective).where(*comparable(task, variant), COUNTS)
                timed = own.where(verdicts.c.objective.is_not(None)).order_by(verdicts.c.objective)
                least = connection.scalar(timed.limit(1))
                correct = own.where(verdicts.c.status == "correct").limit(1)
                is_correct = bool(least or connection.execute(correct).first())
                judged = own.where(verdicts.c.status != "not_evaluated").limit(1)
                found.append(
                    (is_correct, least, is_correct or bool(connection.execute(judged).first()))
                )
        return found

    def best_of_job(self, job_id: int) -> Result | None:
        query = RANKED.where(verdicts.c.job_id == job_id, _STANDS)
        return next(iter(self._results(query.limit(1))), None)

    def revision(self) -> int:
        """Changes whenever a verdict is added or deleted, so that viewers can cache their reads."""
        # On a server, transactions may commit in another order than they were given numbers.
        last = select(verdicts.c.id).order_by(verdicts.c.id.desc()).limit(_LAST_FEW).subquery()
        with self._database.read() as connection:
            added = int(connection.scalar(select(func.sum(last.c.id))) or 0)
            return added + (deletions_in(connection) << 64)

    def _tuples(self, query: Select[*tuple[Any, ...]]) -> list[Sequence[Any]]:
        """The driver's own, as wrapping many rows takes longer than reading them."""
        with self._database.read() as connection, connection.execute(query) as found:
            return list(found.cursor.fetchall())

    def _results(self, query: Select[*tuple[Any, ...]]) -> list[Result]:
        with self._database.read() as connection:
            return [Result(*row) for row in connection.execute(query)]

    def _candidates(
        self, *conditions: ColumnElement[bool], limit: int | None = None
    ) -> list[StoredCandidate]:
        query = select(candidates).where(*conditions).order_by(candidates.c.id).limit(limit)
        with self._database.read() as connection:
            return [StoredCandidate(**row._asdict()) for row in connection.execute(query)]


def _task_in(tasks: Collection[str]) -> ColumnElement[bool]:
    """An expression, as with a plain column SQLite would scan those tasks' verdicts."""
    return (verdicts.c.task + "").in_(tasks)


def comparable(task: str, variant: str, *, by_hand: bool = False) -> list[ColumnElement[bool]]:
    by = [verdicts.c.is_by_hand == by_hand] if by_hand else []
    return [verdicts.c.task == task, verdicts.c.variant == variant, *by]
