"""Each job that the release left unfinished goes on from where it was, on one shared worker."""

import json
import socket
import zipfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from websockets.sync.client import connect

from tests.forking import USES_MODELS
from tests.helpers import eventually, running_worker
from tests.release import facts
from tests.release.released import JOBS, answer, broken, changes, rows, run, sql
from tests.scripted_endpoint import ScriptedEndpoint, fenced

pytestmark = pytest.mark.slow

RECORDS = ("candidates", "verdicts", "artifacts", "samples", "steps", "metrics", "logs")


@pytest.fixture(scope="module")
def model():
    with ScriptedEndpoint() as server:
        yield server


@pytest.fixture(scope="module")
def workers():
    with ExitStack() as started:
        yield started


@pytest.fixture(autouse=True)
def worker(in_the_folder, workers, model):
    """The first test starts it, as only a test's own environment is free of the user's settings."""
    if not sql("SELECT * FROM workers"):
        variables = {
            "KERNELFORGE_LLM_URL": model.url,
            "KERNELFORGE_LLM_HEADERS": "Subscription-Key: $LLM_GATEWAY_KEY",
            "LLM_GATEWAY_KEY": "open-sesame",
            USES_MODELS: "1",
            "HF_HUB_OFFLINE": "1",  # A model's relative path must never pass for a name on the Hub.
        }
        workers.enter_context(running_worker(**variables))
        eventually(lambda: sql("SELECT * FROM workers"))


def has_ended(job):
    return sql("SELECT 1 FROM jobs WHERE id = ? AND state NOT IN ('queued', 'running')", job)


@contextmanager
def resumed(label, ends="finished"):
    """Gives the job's number, and holds that it ends with all that it had."""
    job = JOBS[label]
    before, kept = answer("jobs", "show", job), {table: rows(table, job) for table in RECORDS}
    assert before["state"] in ("stopped", "interrupted")
    assert broken("json", "job", facts.of_json(answer("jobs", "resume", job))) == []
    try:
        yield job
    finally:
        if ends == "stopped":
            run("jobs", "stop", job)
    eventually(lambda: has_ended(job), 600)

    after = answer("jobs", "show", job)
    assert (after["state"], after["attempt"]) == (ends, before["attempt"] + 1), after["log"]
    assert changes(before["settings"], after["settings"]) == []
    for table, then in kept.items():
        known = [{key: x for key, x in row.items() if x is not None} for row in then]
        assert changes(known, rows(table, job)[: len(then)], table) == []
    assert set(Counter(row["candidate_id"] for row in rows("verdicts", job)).values()) <= {1}


def finish(label):
    with resumed(label) as job:
        return job


def column(name, table, job):
    return [row[name] for row in rows(table, job)]


def is_free_of_repeats(job):
    digests = column("digest", "candidates", job)
    return len(digests) == len(set(digests))


def test_a_job_that_was_still_queued_runs():
    eventually(lambda: has_ended(JOBS["queued"]), 600)
    assert column("status", "verdicts", JOBS["queued"]) == ["correct"]


def test_an_evaluation_gets_the_verdict_that_the_release_gave_that_code():
    now, then = (
        answer("jobs", "show", job)["best"]
        for job in (finish("stopped evaluation"), JOBS["slow builder"])
    )
    assert changes({key: then[key] for key in ("status", "reward", "metrics")}, now) == []


def test_a_wcc_evaluation_finds_its_graph_in_a_store_that_has_moved():
    Path("graph.txt").unlink()
    now, then = (
        answer("jobs", "show", job)["best"]
        for job in (finish("interrupted wcc"), JOBS["correct wcc"])
    )
    assert (now["status"], now["variant"]) == ("correct", then["variant"])
    assert broken("json", "wcc, correct", facts.of_json(now)) == []


def test_a_search_goes_on_and_repeats_nothing():
    earlier = column("objective", "verdicts", JOBS["stopped search"])
    with resumed("stopped search", ends="stopped") as job:
        eventually(lambda: has_ended(job) or len(rows("verdicts", job)) > len(earlier) + 1, 600)
    assert is_free_of_repeats(job)
    assert answer("jobs", "show", job)["best"]["metrics"]["cycles"] <= min(earlier)


def test_a_loop_asks_only_for_the_sample_that_it_lacks(model):
    model.script = [fenced(Path("loop.py").read_text() + "# Once more.\n")]
    job = finish("stopped loop")
    samples = rows("samples", job)
    assert sorted((x["attempt"], x["number"]) for x in samples) == [(1, 1), (1, 2), (2, 1), (2, 2)]
    (asked,) = model.seen
    assert asked.prompt == json.loads(samples[2]["texts"])["prompt"]
    assert asked.headers["subscription-key"] == "open-sesame"
    assert is_free_of_repeats(job)

    summary = answer("loop", "--problem", "vliw", "--resume")
    assert (summary["results"][0]["job"], len(model.seen)) == (job, 1)
    files = {x.relative_to("results").as_posix(): x for x in Path("results").rglob("[!.]*.*")}
    written = {
        name: json.loads(each.read_text()) if each.suffix == ".json" else ""
        for name, each in files.items()
    }
    assert written["loop_summary.json"] == summary
    assert broken("json", "loop's files", facts.of_json(written)) == []


def test_a_data_set_is_filled_up():
    earlier = len(rows("verdicts", JOBS["stopped dataset"]))
    job = finish("stopped dataset")
    assert run("jobs", "export", job, "--out", "dataset.forge").code == 0
    (file,) = [x["sha256"] for x in rows("artifacts", job) if x["candidate_id"] is None]
    with zipfile.ZipFile("dataset.forge") as archive:
        examples = [json.loads(line) for line in archive.read(f"files/{file}").splitlines()]
    assert len({each["messages"][-1]["content"] for each in examples}) == len(examples) == 8
    assert sum(each["source"] == "history" for each in examples) == earlier
    assert broken("json", "data set", facts.of_json(examples)) == []


def test_a_recheck_judges_the_rest():
    job = finish("stopped recheck")
    wanted = answer("jobs", "show", job)["settings"]["candidates"].split(",")
    assert sorted(column("parent_id", "candidates", job)) == [*map(int, wanted)]
    assert Counter(column("status", "verdicts", job)) == {"correct": 2, "incorrect": 1}


def test_baselines_are_timed():
    assert column("name", "artifacts", finish("stopped baselines")) == ["baselines.json"]


def test_an_exploration_reaches_its_last_stage():
    assert "sum.sm_86.sass" not in column("name", "artifacts", JOBS["stopped exploration"])
    assert "sum.sm_86.sass" in column("name", "artifacts", finish("stopped exploration"))


def test_a_profile_is_read_as_the_release_read_it():
    Path("ncu.csv").unlink()
    (now,), (then,) = (
        column("data", "profiles", job) for job in (finish("stopped profile"), JOBS["profile"])
    )
    assert changes(json.loads(then), json.loads(now)) == []


def test_training_goes_on_from_its_saved_step_to_the_end_of_its_chunk():
    job = finish("stopped training")
    steps = sql(
        "SELECT number FROM steps JOIN runs ON runs.id = run_id "
        "WHERE name = 'vliw-plan' AND stage = 'grpo' ORDER BY steps.id"
    )
    assert [each["number"] for each in steps] == list(range(1, 9))
    assert Path("home/runs/vliw-plan/step-0000008/optimizer.pt").exists()
    assert column("stage", "steps", job)[-1] == "final"


def test_only_its_script_can_go_on_with_a_scripts_job():
    with resumed("killed script", ends="failed") as job:
        pass
    assert "script" in answer("jobs", "show", job)["message"]


def test_a_tune_keeps_its_finished_stages():
    def times():
        return {str(each): each.stat().st_mtime_ns for each in finished}

    finished = [*Path("home/models/facts").glob("*.gguf"), Path("home/models/facts/adapter")]
    before = times()
    finish("stopped tune")
    assert (times(), len(before)) == (before, 3)
    report = json.loads(Path("home/models/facts/tune-report.json").read_text())
    then = json.loads(Path("home/models/more-facts/tune-report.json").read_text())
    assert report["timings"].keys() >= then["timings"].keys()
    assert broken("json", "tune-report.json", facts.of_json(report)) == []


def test_an_environment_serves_more_episodes():
    with socket.create_server(("127.0.0.1", 0)) as free:  # Its own port may be taken here.
        port = free.getsockname()[1]
    change = "UPDATE jobs SET settings = json_set(settings, '$.port', ?) WHERE id = ?"
    sql(change, port, JOBS["stopped environment"])
    code = Path("loop.py").read_text()
    with resumed("stopped environment", ends="stopped") as job:
        eventually(lambda: has_ended(job) or f":{port}" in str(column("text", "logs", job)), 600)
        api = httpx.get(f"http://127.0.0.1:{port}/openapi.json", timeout=60, trust_env=False).json()
        replies = []
        with connect(f"ws://127.0.0.1:{port}/ws", proxy=None, open_timeout=60) as client:
            for kind, data in (
                ("reset", {}),
                ("step", {"code": code}),
                ("step", {"cuda_code": code}),
            ):
                client.send(json.dumps({"type": kind, "data": data}))
                replies.append(json.loads(client.recv())["data"])
        eventually(lambda: len(rows("steps", job)) > 1)
    routes = (f"{method.upper()} {path}" for path, each in api["paths"].items() for method in each)
    assert broken("openenv", "routes", routes) == []
    assert broken("openenv", "replies", facts.of_json(replies)) == []
    assert [each["done"] for each in replies] == [False, False, True]
    assert column("number", "steps", job) == [1, 2]
