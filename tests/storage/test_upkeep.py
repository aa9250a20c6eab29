"""Damaged files, deleting, collecting garbage, and stores that are locked or cannot be written."""

import gzip
import io
import json
import os
import random
import signal
import sqlite3
import subprocess
import threading
import time
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import Engine, event

from backend.doctor import check_store
from backend.recordings.reading import SHIPPED, import_recording
from backend.recordings.writing import write_recording
from backend.runtime.context import JobContext
from benchmarks.product import KERNELFORGE
from storage import engines
from storage.errors import StoreError
from storage.files.blob_store import FolderBlobStore
from storage.garbage import find_garbage, remove_garbage
from storage.queries.artifacts import key_of
from storage.records import JobState, Step
from storage.store import Store
from tests.helpers import record
from tests.pages import button_of, open_page, rerun, text_of

RECORDINGS = sorted(SHIPPED.glob("*.forge"))
on_sqlite = pytest.mark.parametrize("database_url", [None])


def with_file(store, content):
    job = store.jobs.enqueue("explore", "", {}, runner="here:1")
    store.artifacts.attach(job, "file", content)
    store.jobs.end(job, JobState.FINISHED)
    return store.jobs.get(job.id)


def exported(store, job, **how):
    write_recording(store, job, out := io.BytesIO(), **how)
    return out


@pytest.mark.parametrize("damage", [b"", b"junk", gzip.compress(b"other", mtime=0)])
def test_a_damaged_artifact_is_found_and_the_next_write_mends_it(store, damage):
    job, blobs = with_file(store, b"text"), store.shared or FolderBlobStore(store.home)
    blobs.put(key_of(store.artifacts.put(b"text")), damage)
    for read in (lambda: store.artifacts.read_of_job(job.id, "file"), lambda: exported(store, job)):
        with pytest.raises(StoreError, match="file of job 1 is lost"):
            read()
    assert import_recording(store, exported(store, job, with_code=False), "r").is_recording
    assert [(x.name, x.state) for x in check_store()] == [("Database", "ok"), ("Files", "warning")]
    with_file(store, b"text")
    assert (store.artifacts.read_of_job(job.id, "file"), store.artifacts.lost()) == (b"text", {})


def test_a_damaged_input_is_found_and_mended(store):
    (kept := store.inputs.keep(files := {"b.txt": b"1 2", "a.txt": b""})).write_text("1 3")
    with pytest.raises(StoreError, match=r"b\.txt is damaged"):
        store.inputs.check(str(kept))
    store.inputs.check(str(store.inputs.keep(files)))


def test_deleting_keeps_what_others_build_on_and_no_number_comes_again(store):
    root = record(store, 9)
    child = record(store, 8, parent=root)
    record(store, 7, parent=child)
    before = store.results.revision()
    assert store.deletions.delete([1, 2]).kept_candidates == 2
    assert store.results.first_ancestor(child).id == child
    assert store.results.candidate(child).parent_id == root
    assert [x.objective for x in store.results.fastest("vliw", "10,256,16", 9)] == [7]
    assert store.results.revision() != before
    assert import_recording(store, exported(store, store.jobs.get(2)), "r").id == 4

    assert store.deletions.delete([1, 2, 3, 4]).kept_candidates == 0
    assert (store.jobs.newest(9), store.tallies.by_status()) == ([], {})
    assert record(store, 5, parent=root) == 5
    assert (store.jobs.newest(1)[0].id, store.results.candidate(5).parent_id) == (5, None)


def test_a_running_job_and_part_of_a_training_run_are_not_deleted(store):
    first, second = (store.jobs.enqueue("train", "vliw", {}, runner="here:1") for _ in range(2))
    run = store.runs.take_over(first, "run", None)
    store.runs.add_step(first, run, Step(first.id, "grpo", 1, {}), [])
    store.runs.take_over(second, "run", 1)
    with pytest.raises(StoreError, match="stop it first"):
        store.deletions.delete([1])
    for job in (first, second):
        store.jobs.end(job, JobState.FINISHED)
    with pytest.raises(StoreError, match="delete them together: 1 2"):
        store.deletions.delete([1])
    assert store.deletions.delete([1, 2]).runs == ("run",)


def test_garbage_goes_but_not_what_a_job_is_about_to_name(store):
    for content in (b"gone", b"shared", b"shared", b"again"):
        with_file(store, content)
    unused, used, fresh = (store.inputs.keep({name: b""}) for name in "abc")
    store.jobs.enqueue("evaluate", "wcc", {"graph": str(used)})
    for path in (unused, used):
        os.utime(path, (0, 0))
    store.deletions.delete([1, 2, 4])
    found = find_garbage(store)
    with_file(store, b"again")
    assert (len(found), len(remove_garbage(store, found))) == (3, 2)
    assert ([x.exists() for x in (unused, used, fresh)], store.artifacts.lost()) == (
        [False, True, True],
        {},
    )

    put = store.artifacts.put

    def collected_at_once(content):
        store.artifacts.put, sha256 = put, put(content)
        assert remove_garbage(store, find_garbage(store))
        return sha256

    store.artifacts.put = collected_at_once
    assert store.artifacts.read_of_job(with_file(store, b"late").id, "file") == b"late"


def killed_at_a_statement(home, work, number):
    """Returns whether the work came that far."""
    if not (child := os.fork()):
        store, left = Store(home), iter(range(number))

        def die(*_):
            if next(left, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)

        event.listen(Engine, "before_cursor_execute", die)
        for name in ("put", "remove"):
            real = getattr(FolderBlobStore, name)
            setattr(FolderBlobStore, name, lambda *given, real=real: (die(), real(*given)))
        try:
            work(store)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@on_sqlite
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork")
def test_kills_during_import_delete_and_gc_leave_every_job_whole(home, store):
    chance, sizes, kills = random.Random(0), {}, 0
    for path in RECORDINGS:
        sizes[path.name] = len(store.results.of_job(import_recording(store, path, path.name).id))
    works = [
        *(lambda store, x=path: import_recording(store, x, x.name) for path in RECORDINGS),
        lambda store: store.deletions.delete([x.id for x in store.jobs.newest(1)] or [0]),
        lambda store: remove_garbage(store, find_garbage(store)),
    ]
    for _ in range(40):
        store.database.close()
        kills += killed_at_a_statement(home, chance.choice(works), int(2 ** chance.uniform(1, 7)))
        assert (store.database.faults(), store.artifacts.lost()) == ([], {})
        for job in store.jobs.newest(9):
            name = job.message.split()[2].rstrip(":")
            assert (job.state, len(store.results.of_job(job.id))) == ("finished", sizes[name])
            assert zipfile.is_zipfile(exported(store, job))
    assert 10 < kills < 40


@on_sqlite
def test_a_job_waits_for_a_locked_database_and_that_time_is_not_its_own(store, monkeypatch):
    monkeypatch.setattr(engines, "_BUSY_SECONDS", 0.05)
    store = Store.from_environment()
    context = JobContext(store, store.jobs.enqueue("optimize", "vliw", {}, runner="here:1"), None)
    with closing(sqlite3.connect(store.database.file, check_same_thread=False)) as other:
        began = time.monotonic()
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(0.6, other.rollback).start()
        context.log("late")
    assert context.elapsed_seconds < time.monotonic() - began - 0.3


@on_sqlite
@pytest.mark.slow
def test_the_commands_ask_first(store, tmp_path):
    def run(*arguments, answer=""):
        command = [KERNELFORGE, *arguments]
        ran = subprocess.run(command, input=answer, capture_output=True, text=True)
        return ran.returncode, ran.stderr

    with_file(store, b"text")
    assert [run("jobs", "delete", "1", answer=x)[0] for x in ("", "n\n", "y\n")] == [2, 1, 0]
    assert "This removes 1 file (0.0 MB) in " in run("gc", "--dry-run")[1]
    assert (run("gc", "--yes")[0], find_garbage(store)) == (0, [])


@on_sqlite
@pytest.mark.slow
def test_the_jobs_page_searches_pages_and_deletes(store):
    for number in range(1, 61):
        record(store, number, author=f"team {number % 2}%")

    def listed(page):
        sent = (json.loads(each.proto.json or "{}") for each in page.get("bidi_component"))
        return [number for each in sent for number, _ in each.get("rows", ())]

    page = open_page("/jobs?job=60")
    assert listed(page) == [*range(60, 10, -1)]
    page.number_input("jobs_page").set_value(2)
    assert listed(rerun(page)) == [*range(10, 0, -1)]
    page.text_input("jobs_search").set_value("VLIW 1%")
    assert listed(rerun(page)) == [*range(59, 0, -2)]
    button_of(page, "Delete").click()
    assert "This deletes job 60, with 1 candidate" in text_of(rerun(page))
    button_of(page, "Delete for good").click()
    assert ("Job 59: evaluate" in text_of(rerun(page)), store.jobs.find(60)) == (True, None)


@pytest.mark.slow
def test_an_old_store_that_is_read_only_is_listed_and_reported_on(tmp_path, home):
    zipfile.ZipFile(Path(__file__).with_name("saved") / "0007.zip").extractall(home)
    script = f"""
        mount --bind home home && mount -o remount,ro,bind home || exit
        {KERNELFORGE} jobs --json > listed && {KERNELFORGE} report 1 || exit
        {KERNELFORGE} jobs delete 1 --yes 2> refused; test $? = 2
    """
    subprocess.run(["unshare", "-Urm", "sh", "-c", script], cwd=tmp_path, check=True)
    assert len(json.loads((tmp_path / "listed").read_text())) == 3
    assert "is read-only" in (tmp_path / "refused").read_text()
    assert (tmp_path / "job-1.html").exists()


def test_doctor_says_how_to_go_back_to_the_backup(home):
    zipfile.ZipFile(Path(__file__).with_name("saved") / "0007.zip").extractall(home)
    Store(home).database.close()
    with (home / "kernelforge.db").open("r+b") as file:
        file.seek(4096 * 3)
        file.write(b"\xff" * 4096)
    (finding,) = check_store()
    assert (finding.state, f"cp {home}/kernelforge.db.backup-0007 " in finding.fix) == (
        "broken",
        True,
    )
