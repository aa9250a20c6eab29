"""The job queue."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Text,
    and_,
    bindparam,
    case,
    cast,
    exists,
    func,
    insert,
    or_,
    select,
    update,
)

from storage.clock import SILENT_SECONDS, Now
from storage.earlier_settings import as_they_were_meant
from storage.errors import ClaimLostError, StoreError
from storage.queries.base import Queries
from storage.queries.journal import storable
from storage.records import HostAttempt, Job, JobAttempt, JobState, NewCandidate
from storage.schema import candidates, jobs, stints

MOST_QUEUED = 1_000
_MOST_WORDS = 10

# Interruption is worked out on reading, so it shows even when no worker is left to record it.
_STATE = case(
    (
        and_(jobs.c.state == JobState.RUNNING.value, jobs.c.heartbeat_at < Now() - SILENT_SECONDS),
        JobState.INTERRUPTED.value,
    ),
    else_=jobs.c.state,
)
_JOBS = select(*(each for each in jobs.c if each.name != "state"), _STATE.label("state"))
_QUEUED_KINDS = select(jobs.c.kind).filter_by(state=JobState.QUEUED.value).distinct()


class JobQueue(Queries):
    def enqueue(
        self,
        kind: str,
        task: str,
        settings: Mapping[str, Any],
        candidate: NewCandidate | None = None,
        *,
        runner: str | None = None,
        needs_sandbox: bool = False,
    ) -> Job:
        """Add a job, with any candidate to start from. A `runner` claims it in the same step."""
        new = insert(jobs).values(
            kind=kind,
            task=task,
            settings=dict(settings),
            state=JobState.QUEUED.value,
            stop_requested=False,
            attempt=0,
            progress=0,
            message="",
            elapsed_seconds=0,
            created_at=Now(),
            needs_sandbox=needs_sandbox,
        )
        with self._database.write() as connection:
            if not runner:
                _refuse_if_full(connection)
            job_id = connection.execute(new.returning(jobs.c.id)).scalar_one()
            if candidate:
                add_candidate(connection, job_id, candidate)
            if runner:
                _claim(connection, job_id, runner)
            return get_job(connection, job_id)

    def claim(self, kinds: Collection[str], runner: str) -> Job | None:
        """Take the oldest queued job of these kinds. No two callers get the same one."""
        # Idle workers ask many times a second, and must not queue for the write lock to do so.
        with self._database.read() as connection:
            if set(kinds).isdisjoint(connection.scalars(_QUEUED_KINDS).all()):
                return None
        queued = jobs.c.state == JobState.QUEUED.value, jobs.c.kind.in_(kinds)
        oldest = select(jobs.c.id).where(*queued).order_by(jobs.c.id).limit(1)
        with self._database.write() as connection:
            job_id = connection.scalar(oldest.with_for_update(skip_locked=True))
            if job_id is None:
                return None
            _claim(connection, job_id, runner)
            return get_job(connection, job_id)

    def heartbeat(self, job: Job, *, elapsed_seconds: float, progress: float, message: str) -> bool:
        """Returns whether somebody has asked the job to stop."""
        with self._database.write() as connection:
            return update_claimed(
                connection,
                job,
                elapsed_seconds=elapsed_seconds,
                progress=progress,
                message=storable(message),
            )

    def amend(self, job: Job, settings: Mapping[str, Any]) -> None:
        """Add to a job's settings what its runner has found out, such as the hardware."""
        with self._database.write() as connection:
            stored = get_job(connection, job.id).settings
            update_claimed(connection, job, settings={**stored, **settings})

    def add_hosts(self, job: Job, hosts: Collection[str]) -> None:
        """Those that work for this attempt, besides its runner's."""
        with self._database.write() as connection:
            add_hosts(connection, job, hosts)

    def end(self, job: Job, state: JobState) -> None:
        with self._database.write() as connection:
            update_claimed(connection, job, state=state.value, ended_at=Now())

    def stop(self, job_id: int) -> Job:
        """A running job is asked to stop; one that nobody is running stops at once."""
        with self._database.write() as connection:
            job = get_job(connection, job_id, lock=True)
            if job.state is JobState.RUNNING:
                _update(connection, job_id, stop_requested=True)
            elif job.state in (JobState.QUEUED, JobState.INTERRUPTED):
                _update(connection, job_id, state=JobState.STOPPED.value, ended_at=Now())
            else:
                raise StoreError(f"job {job_id} has already {job.state}")
            return get_job(connection, job_id)

    def resume(self, job_id: int, *, runner: str | None = None, needs_sandbox: bool = False) -> Job:
        """Queue a job again, with all that it recorded. A `runner` claims it in the same step."""
        with self._database.write() as connection:
            job = get_job(connection, job_id, lock=True)
            if job.is_recording:
                raise StoreError(f"job {job_id} was imported, and can only be replayed")
            if not runner:
                _refuse_if_full(connection)
            if not job.state.resumable:
                raise StoreError(
                    f"job {job_id} is {job.state}; only one that was cut short can resume"
                )
            again = {"state": JobState.QUEUED.value, "stop_requested": False, "ended_at": None}
            _update(connection, job_id, needs_sandbox=needs_sandbox or job.needs_sandbox, **again)
            if runner:
                _claim(connection, job_id, runner)
            return get_job(connection, job_id)

    def get(self, job_id: int) -> Job:
        with self._database.read() as connection:
            return get_job(connection, job_id)

    def find(self, job_id: int) -> Job | None:
        with self._database.read() as connection:
            return _find(connection, job_id)

    def with_ids(self, job_ids: Collection[int]) -> dict[int, Job]:
        wanted = jobs.c.id.in_(bindparam("ids", [*job_ids], expanding=True, literal_execute=True))
        with self._database.read() as connection:
            return {row.id: _job(row) for row in connection.execute(_JOBS.where(wanted))}

    def newest(
        self,
        limit: int,
        *,
        kind: str | None = None,
        task: str | None = None,
        active: bool = False,
        digest: str | None = None,
    ) -> list[Job]:
        """A `digest` selects the jobs that have a candidate with that code."""
        query = _JOBS.order_by(jobs.c.id.desc()).limit(limit)
        if digest:
            own = candidates.c.job_id == jobs.c.id, candidates.c.digest == digest
            query = query.where(exists().where(*own))
        if kind:
            query = query.where(jobs.c.kind == kind)
        if task:
            query = query.where(jobs.c.task == task)
        if active:
            states = [state.value for state in JobState if state.active]
            query = query.where(jobs.c.state.in_(states), _STATE.in_(states))
        with self._database.read() as connection:
            return [_job(row) for row in connection.execute(query)]

    def search(
        self, words: str, limit: int | None = None, offset: int = 0
    ) -> tuple[list[Job], int]:
        """The newest jobs that have every word somewhere, and how many have in all."""
        parts = (
            jobs.c.kind,
            jobs.c.task,
            _STATE,
            jobs.c.message,
            jobs.c.settings["author"].as_string(),
        )
        has_words = [
            or_(cast(jobs.c.id, Text) == word, *(x.icontains(word, autoescape=True) for x in parts))
            for word in storable(words).split()[:_MOST_WORDS]
        ]
        query = _JOBS.where(*has_words).order_by(jobs.c.id.desc()).limit(limit).offset(offset)
        with self._database.read() as connection:
            count = connection.execute(select(func.count(jobs.c.id)).where(*has_words)).scalar_one()
            return [_job(row) for row in connection.execute(query)], count

    def count_unfinished(self) -> dict[JobState, int]:
        states = JobState.RUNNING, JobState.QUEUED, JobState.INTERRUPTED
        query = select(_STATE).where(jobs.c.state.in_([each.value for each in states]))
        with self._database.read() as connection:
            found = [*connection.scalars(query)]
        return {each: found.count(each) for each in states}

    def attempts(self, job_id: int) -> list[JobAttempt]:
        """Oldest first."""
        end = func.coalesce(stints.c.ended_at, jobs.c.heartbeat_at)
        query = select(stints.c.started_at, end, stints.c.runner, stints.c.other_hosts)
        query = query.join_from(stints, jobs).where(jobs.c.id == job_id).order_by(stints.c.attempt)
        with self._database.read() as connection:
            found = [
                JobAttempt(start, max(start, end), (runner.rpartition(":")[0], *_hosts_in(others)))
                for start, end, runner, others in connection.execute(query)
            ]
            job = get_job(connection, job_id)
        if found or not job.heartbeat_at:
            return found
        # It ran before attempts were recorded.
        return [JobAttempt(job.heartbeat_at - job.elapsed_seconds, job.heartbeat_at, ())]

    def attempts_on(self, host: str, since: float, limit: int) -> list[HostAttempt]:
        """Newest first. A job's last attempt is taken to end at the job's last heartbeat."""
        end = func.coalesce(stints.c.ended_at, jobs.c.heartbeat_at)
        query = select(jobs.c.id, jobs.c.kind, jobs.c.task, stints.c.started_at, end)
        query = query.join_from(stints, jobs).where(
            stints.c.runner.startswith(f"{host}:", autoescape=True)
            | stints.c.other_hosts.contains(f"\n{host}\n", autoescape=True),
            end >= since,
        )
        with self._database.read() as connection:
            rows = connection.execute(
                query.order_by(stints.c.started_at.desc(), stints.c.attempt.desc()).limit(limit)
            )
            return [
                HostAttempt(number, kind, task, host, start, max(start, end))
                for number, kind, task, start, end in rows
            ]


def update_claimed(connection: Connection, job: Job, **values: Any) -> bool:
    """Renew the claim on a job, and return its stop flag. Raises if the claim is gone."""
    still_ours: ColumnElement[bool] = and_(
        jobs.c.id == job.id, jobs.c.attempt == job.attempt, jobs.c.state == JobState.RUNNING.value
    )
    change = update(jobs).where(still_ours).values(heartbeat_at=Now(), **values)
    stop_requested: bool | None = connection.scalar(change.returning(jobs.c.stop_requested))
    if stop_requested is None:
        raise ClaimLostError(f"job {job.id} has been taken over")
    return stop_requested


def add_hosts(connection: Connection, job: Job, hosts: Collection[str]) -> None:
    own = {"job_id": job.id, "attempt": job.attempt}
    known = connection.scalar(select(stints.c.other_hosts).filter_by(**own))
    joined = "\n".join(["", *sorted({*_hosts_in(known), *hosts}), ""])
    connection.execute(update(stints).filter_by(**own).values(other_hosts=joined))


def _hosts_in(joined: str | None) -> list[str]:
    return [each for each in (joined or "").split("\n") if each]


def add_candidate(connection: Connection, job_id: int, candidate: NewCandidate) -> int:
    """An editor may name a parent that has been deleted since."""
    parent = select(candidates.c.id).filter_by(id=candidate.parent_id).scalar_subquery()
    fields = asdict(candidate) | {"parent_id": candidate.parent_id and parent}
    new = insert(candidates).values(job_id=job_id, created_at=Now(), **fields)
    return int(connection.execute(new.returning(candidates.c.id)).scalar_one())


def _refuse_if_full(connection: Connection) -> None:
    queued = select(func.count()).where(jobs.c.state == JobState.QUEUED.value)
    if connection.execute(queued).scalar_one() >= MOST_QUEUED:
        raise StoreError(f"the queue is full at {MOST_QUEUED:,} jobs; stop some, or add workers")


def _claim(connection: Connection, job_id: int, runner: str) -> None:
    last_sign = select(jobs.c.heartbeat_at).where(jobs.c.id == job_id).scalar_subquery()
    connection.execute(
        update(stints).filter_by(job_id=job_id, ended_at=None).values(ended_at=last_sign)
    )
    running = {"state": JobState.RUNNING.value, "runner": runner, "heartbeat_at": Now()}
    _update(connection, job_id, attempt=jobs.c.attempt + 1, **running)
    attempt = select(jobs.c.attempt).where(jobs.c.id == job_id).scalar_subquery()
    connection.execute(
        insert(stints).values(job_id=job_id, attempt=attempt, runner=runner, started_at=Now())
    )


def _update(connection: Connection, job_id: int, **values: Any) -> None:
    connection.execute(update(jobs).where(jobs.c.id == job_id).values(**values))


def get_job(connection: Connection, job_id: int, *, lock: bool = False) -> Job:
    if (job := _find(connection, job_id, lock=lock)) is None:
        raise StoreError(f"there is no job {job_id}")
    return job


def _find(connection: Connection, job_id: int, *, lock: bool = False) -> Job | None:
    query = _JOBS.where(jobs.c.id == job_id)
    fits = 0 < job_id < 2**63
    row = connection.execute(query.with_for_update() if lock else query).first() if fits else None
    return None if row is None else _job(row)


def _job(row: Row[*tuple[Any, ...]]) -> Job:
    settings = as_they_were_meant(row.task, row.settings)
    return replace(Job(**row._asdict()), state=JobState(row.state), settings=settings)
