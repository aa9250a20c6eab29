"""The release's store and recordings open whole."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.release.facts import contents_of_recording
from tests.release.released import DATA, JOBS, answer, changes, rows, run, sql, unpack

RECORDINGS = sorted(each.name for each in DATA.glob("recordings/*.forge"))
NUMBERS = {"id", "job_id", "candidate_id", "parent_id", "run_id", "device_id"}


@pytest.fixture
def read(folder):
    """What the release said of each job, by its number."""
    return {int(job): said for job, said in json.loads((folder / "read.json").read_text()).items()}


def test_opening_it_loses_no_row_and_no_file(tmp_path, monkeypatch):
    def contents(tables):
        files = [
            x for x in Path("home").rglob("*") if x.is_file() and "kernelforge.db" not in x.name
        ]
        stored = {name: sql(f"SELECT * FROM {name} ORDER BY 1, 2") for name in tables}
        return stored | {str(each): each.read_bytes() for each in files}

    monkeypatch.chdir(unpack(tmp_path))
    monkeypatch.setenv("KERNELFORGE_HOME", "home")
    tables = [each["name"] for each in sql("SELECT name FROM sqlite_master WHERE type = 'table'")]
    tables.remove("alembic_version")
    before = contents(tables)
    assert sql("SELECT * FROM alembic_version") == [{"version_num": "0007"}]
    assert [name for name in tables if not before[name]] == ["workers"]

    assert Counter(job["kind"] for job in answer("jobs")).keys() == {
        *("evaluate", "optimize", "baselines", "dataset", "train", "script", "explore", "tune"),
        *("profile", "recheck", "serve_env", "recording"),
    }
    assert changes(before, contents(tables)) == []


def test_each_job_shows_as_it_did(read):
    assert len(read) == len(JOBS)
    for job, said in read.items():
        assert changes(said["shown"], answer("jobs", "show", job), f"job {job}") == []


def test_each_job_exports_all_that_it_did(read):
    """Which reads every candidate, verdict, artifact, sample, run, step, profile and log line."""
    for job in read.keys() - {JOBS["queued"]}:
        assert run("jobs", "export", job).code == 0
        exported = contents_of_recording(f"job-{job}.forge")
        assert changes(read[job]["exported"], exported, f"job {job}") == []


def test_each_jobs_last_program_is_inspected_as_it_was(read):
    inspected = [[*said["inspected"].items()][-1] for said in read.values() if said["inspected"]]
    assert len(inspected) > 10
    for candidate, then in inspected:
        now = answer("inspect", candidate)
        assert changes(then, now | {"findings": bool(now["findings"])}, candidate) == []


@pytest.mark.slow
def test_each_kind_of_job_is_shown_as_text_and_has_its_report(read):
    kinds = {(x["shown"]["kind"], x["shown"]["task"]): job for job, x in reversed(read.items())}
    for (kind, _), job in kinds.items():
        assert read[job]["shown"]["log"][-1] in run("jobs", "show", job).out
        assert run("report", job, "--with-code", "--out", "report.html").code == 0
        report = Path("report.html").read_text()
        assert f"Job {job}" in report
        if kind == "evaluate":
            assert "The best verdict: correct" in report


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_is_imported_whole(name):
    def essence(recording):
        """Without what an import gives anew: numbers, and the names of hosts and runs."""
        anew = {"verdicts": {"mark"}, "runs": {"name", "task"}, "devices": {"host"}}
        text = json.dumps(
            {
                table: [
                    {key: row[key] for key in row.keys() - NUMBERS - anew.get(table, set())}
                    for row in recorded
                ]
                for table, recorded in recording["rows"].items()
            }
        )
        text = re.sub(r'([Cc]andidate"?:? )\d+', r"\g<1>0", text)
        return json.loads(text.replace('"imported": false', '"imported": true')), recording["files"]

    job = answer("jobs", "import", DATA / "recordings" / name)["job"]
    shown = answer("jobs", "show", job)
    state = "stopped" if name.startswith("stopped") else "finished"
    assert (shown["kind"], shown["state"]) == ("recording", state)
    assert {each["mark"] for each in rows("verdicts", job)} == {"imported"}
    assert run("jobs", "resume", job).code == 2

    assert run("jobs", "export", job, "--out", "again.forge").code == 0
    then, now = map(contents_of_recording, (DATA / "recordings" / name, "again.forge"))
    assert changes([*essence(then)], [*essence(now)]) == []
