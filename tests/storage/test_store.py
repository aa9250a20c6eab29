import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import delete, update

from storage import schema
from storage.errors import ClaimLostError, StoreError
from storage.migrate import MIGRATIONS
from storage.records import JobState, NewCandidate
from storage.store import Store

CANDIDATE = NewCandidate("k.py", {"k.py": "x = '\0 é \ud800'\r\n", "b.py": ""}, "digest", "person")


def running_job(store):
    return store.jobs.enqueue("optimize", "vliw", {"seconds": 1}, runner="here")


def record(store, job, objective, candidate=CANDIDATE, variant="a", files=None, replayed=False):
    status = "correct" if objective else "incorrect"
    verdict = {
        "task": "vliw",
        "variant": variant,
        "status": status,
        "reward": 1.0,
        "replayed": replayed,
    }
    return store.results.record(
        job, candidate, verdict, objective=objective, job_seconds=2, files=files or {}
    )


def fall_silent(store, table):
    with store.database.write() as connection:
        connection.execute(update(table).values(heartbeat_at=table.c.heartbeat_at - 29))


def test_the_migrations_build_exactly_the_schema(store):
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == schema.REVISION
    with store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_sqlite_is_in_wal_mode(home):
    Store(home)
    with closing(sqlite3.connect(home / "kernelforge.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_readers_cannot_write(store):
    with pytest.raises(StoreError, match=r"read-?only"), store.database.read() as connection:
        connection.execute(delete(schema.jobs))


def test_a_store_from_a_newer_version_is_refused_untouched(home):
    Store(home).database.close()
    with closing(sqlite3.connect(home / "kernelforge.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (home / "kernelforge.db").read_bytes()
    with pytest.raises(StoreError, match="newer KernelForge"):
        Store(home)
    assert (home / "kernelforge.db").read_bytes() == before


def test_a_file_that_is_no_database_is_named(home):
    home.mkdir()
    (home / "kernelforge.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match=r"kernelforge\.db: file is not a database"):
        Store(home)


@pytest.mark.parametrize("url", ["nonsense", "sqlite://", "unknown://user:hunter2@127.0.0.1/db"])
def test_a_bad_url_is_refused_without_showing_its_password(url, home):
    with pytest.raises(StoreError, match="KERNELFORGE_DB") as raised:
        Store(home, url)
    assert "hunter2" not in str(raised.value)


@pytest.mark.slow
def test_processes_that_start_together_claim_each_job_once(database_url):
    script = """
from storage.store import Store
jobs = Store.from_environment().jobs
for _ in range(10):
    jobs.enqueue("evaluate", "vliw", {})
while job := jobs.claim(["evaluate"], "test"):
    print(job.id)
"""
    root = Path(__file__).parents[2]
    with ThreadPoolExecutor(6) as pool:
        outputs = pool.map(
            lambda _: subprocess.check_output([sys.executable, "-c", script], cwd=root), range(6)
        )
        assert sorted(map(int, b"".join(outputs).split())) == list(range(1, 61))


def test_claims_go_by_kind_and_age(store):
    search, first, _ = (
        store.jobs.enqueue(kind, "vliw", {}) for kind in ("optimize", "evaluate", "evaluate")
    )
    assert store.jobs.claim(["evaluate"], "w").id == first.id
    assert store.jobs.stop(search.id).state is JobState.STOPPED
    assert store.jobs.claim(["optimize"], "w") is None


def test_a_stop_reaches_the_runner_with_its_heartbeat(store):
    job = running_job(store)
    beat = {"elapsed_seconds": 1, "progress": 0.5, "message": "half\0way"}
    assert not store.jobs.heartbeat(job, **beat)
    store.jobs.stop(job.id)
    assert store.jobs.heartbeat(job, **beat)
    store.jobs.end(job, JobState.STOPPED)
    with pytest.raises(StoreError, match="already stopped"):
        store.jobs.stop(job.id)
    resumed = store.jobs.resume(job.id)
    assert (resumed.state, resumed.stop_requested, resumed.progress) == (
        JobState.QUEUED,
        False,
        0.5,
    )


def test_a_silent_job_is_interrupted_and_its_old_runner_is_fenced_off(store):
    job = running_job(store)
    with pytest.raises(StoreError, match="is running"):
        store.jobs.resume(job.id)
    fall_silent(store, schema.jobs)
    assert store.jobs.get(job.id).state is JobState.INTERRUPTED
    assert store.jobs.newest(9, active=True) == []

    successor = store.jobs.resume(job.id, runner="elsewhere")
    with pytest.raises(ClaimLostError):
        record(store, job, 5)
    with pytest.raises(ClaimLostError):
        store.jobs.end(job, JobState.FINISHED)
    assert store.results.candidates_of(job.id) == []
    assert record(store, successor, 5)


def test_a_job_that_only_slept_goes_on(store):
    job = running_job(store)
    fall_silent(store, schema.jobs)
    store.jobs.heartbeat(job, elapsed_seconds=1, progress=0, message="")
    assert store.jobs.get(job.id).state is JobState.RUNNING


def test_a_silent_worker_is_not_live(store):
    store.workers.heartbeat("id", "host", 7)
    assert [worker.pid for worker in store.workers.live()] == [7]
    fall_silent(store, schema.workers)
    assert store.workers.live() == []


def test_a_candidate_is_stored_whole_with_its_parent_and_artifacts(store):
    job = store.jobs.enqueue("evaluate", "vliw", {}, CANDIDATE, runner="here")
    (given,) = store.results.unjudged(job.id)
    assert given.files == CANDIDATE.files
    assert record(store, job, 9, given, files={"program.json": b"[]"}) == given.id
    child = record(store, job, 8, NewCandidate("p", {"p": ""}, "d", "search", given.id))
    assert store.results.unjudged(job.id) == []
    assert store.results.candidate(child).parent_id == given.id
    assert store.artifacts.read(given.id, "program.json") == b"[]"
    with pytest.raises(StoreError, match="has no"):
        store.artifacts.read(child, "program.json")


def test_only_fresh_correct_results_of_one_variant_are_ranked(store):
    job = running_job(store)
    ids = [record(store, job, objective) for objective in (30, None, 10, 10)]
    record(store, running_job(store), 1, variant="b")
    replay = record(store, running_job(store), 2, replayed=True)
    assert [each.candidate_id for each in store.results.fastest("vliw", "a", 9)] == [
        ids[2],
        ids[3],
        ids[0],
    ]
    assert [each.candidate_id for each in store.results.newest("vliw", "a", 2)] == [replay, ids[3]]
    assert store.results.best_of_job(job.id).candidate_id == ids[2]
    assert store.results.fastest("vliw", "a", 9, by_hand=True) == store.results.fastest(
        "vliw", "a", 9
    )


def test_logs_and_metrics(store):
    job = running_job(store)
    for step, text in enumerate(("one", "two\0\ud800", "three")):
        store.journal.log(job.id, text)
        store.journal.measure(job.id, step, {"reward": step / 2})
    last_two = store.journal.lines(job.id, last=2)
    assert [line.text for line in last_two] == ["two??", "three"]
    assert store.journal.lines(job.id, after=last_two[0].id) == last_two[1:]
    assert store.journal.latest_metrics(job.id) == {"reward": 1}
