"""Old stores, full disks, crowds and kills."""

import sqlite3
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import text

from backend.runtime.records import verdict_of
from benchmarks.endurance import kills
from benchmarks.product import KERNELFORGE
from dashboard.report import report_of
from storage import schema
from storage.database import Database
from storage.errors import StoreError
from storage.migrate import MIGRATIONS
from storage.queries import jobs, journal
from storage.store import Store
from tests.helpers import LOOP
from tests.storage.test_store import running_job

SAVED = Path(__file__).with_name("saved")
REVISIONS = sorted(each.name[:4] for each in MIGRATIONS.glob("versions/*.py"))


def rows_in(file, columns=None):
    """By table, with the columns that it has or those that are named."""
    with closing(sqlite3.connect(file)) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        columns = columns or {
            name: [each[1] for each in database.execute(f"PRAGMA table_info({name})")]
            for (name,) in tables
            if name != "alembic_version"
        }
        queries = {name: f"SELECT {', '.join(own)} FROM {name}" for name, own in columns.items()}
        return columns, {name: database.execute(each).fetchall() for name, each in queries.items()}


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_saved_store_of_each_schema_opens_whole_after_a_backup(home, revision):
    """Each was written by the code of its day: two real evaluations, and a row for each table."""
    zipfile.ZipFile(SAVED / f"{revision}.zip").extractall(home)
    before = columns, _ = rows_in(home / "kernelforge.db")
    store = Store(home)
    assert rows_in(home / "kernelforge.db", columns) == before
    backups = [rows_in(each) for each in home.glob("*.backup-*")]
    assert backups == [before] * (revision != schema.REVISION)

    assert [verdict_of(store, number).correct for number in (1, 2)] == [True, False]
    assert store.artifacts.read(1, "program.json").startswith(b"[")
    assert store.tallies.by_status() == {"correct": 1, "incorrect": 1}
    assert [x.candidate_id for x in store.results.fastest("vliw", "1,2,2", 9, by_hand=True)] == [1]
    assert b"The best verdict: correct" in report_of(store, store.jobs.get(1))


def test_a_server_is_backed_up_too(home, shared_store):
    database = Database(shared_store)
    with database.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0001")
        connection.execute(text("INSERT INTO workers VALUES ('id', 'box', 7, 0, 1e10)"))
    assert [each.pid for each in Store(home, shared_store).workers.live()] == [7]
    with database.read() as connection:
        assert connection.scalar(text("SELECT pid FROM kernelforge_backup_0001.workers")) == 7


def test_the_queue_and_the_log_have_limits(store, monkeypatch):
    monkeypatch.setattr(jobs, "MOST_QUEUED", 2)
    monkeypatch.setattr(journal, "MOST_LINES", 3)
    stopped = store.jobs.stop(store.jobs.enqueue("evaluate", "vliw", {}).id)
    for _ in range(2):
        store.jobs.enqueue("evaluate", "vliw", {})
    for more in (lambda: store.jobs.enqueue("evaluate", "vliw", {}), lambda: store.jobs.resume(1)):
        with pytest.raises(StoreError, match="queue is full at 2 jobs"):
            more()
    job = running_job(store)
    for number, owner in enumerate((stopped, *[job] * 5)):
        store.journal.log(owner.id, str(number))
    assert [[x.text for x in store.journal.lines(each.id)] for each in (stopped, job)] == [
        ["0"],
        ["3", "4", "5"],
    ]


@pytest.mark.slow
def test_a_full_disk_gives_a_clear_error_and_the_job_goes_on_afterwards(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "loop.py").write_text(LOOP)
    script = f"""
        mount -t tmpfs -o size=4m disk disk && export KERNELFORGE_HOME=disk || exit
        {KERNELFORGE} eval vliw loop.py --shape 3,16,6
        head -c 3M /dev/zero > disk/ballast
        {KERNELFORGE} optimize vliw --shape 3,16,6 --out best.json > said 2>&1
        echo "exit $?" >> said
        rm disk/ballast
        {KERNELFORGE} eval vliw loop.py --shape 3,16,6 && cp -r disk after
    """
    subprocess.run(["unshare", "-Urm", "sh", "-c", script], cwd=tmp_path, check=True)
    said = (tmp_path / "said").read_text()
    assert ("is full" in said or "No space left" in said, "Traceback" in said) == (True, False)
    assert said.split()[-1] != "0"
    store = Store(tmp_path / "after")
    assert (tmp_path / "best.json").exists() == bool(store.results.best_of_job(2))
    with store.database.read() as connection:
        assert connection.scalar(text("PRAGMA integrity_check")) == "ok"
    for result in (each for job in (1, 2, 3) for each in store.results.of_job(job)):
        assert store.artifacts.read(result.candidate_id, "program.json").startswith(b"[")


@pytest.mark.slow
@pytest.mark.cold_start
def test_kills_lose_no_record_and_leave_no_process(tmp_path):
    assert kills(tmp_path / "killed", 4) == []
