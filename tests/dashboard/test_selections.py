"""A page shows what its address names, goes on showing it, and says where a figure came from."""

import json

import pytest

from backend.recordings.origin import origin_of
from storage.records import PERSON, JobState, NewCandidate, Stage, Step
from tests.helpers import age_heartbeat, submit
from tests.pages import button_of, charts_of, open_page, rerun, text_of
from verification.core.candidate import Candidate
from verification.core.verdict import STAGE_NAMES, Status, Verdict
from verification.core.verdict import Stage as StageResult
from verification.cuda.gpu import Gpu
from verification.tasks.wcc import task as wcc_task


def search(store, given=None, task="vliw", **settings):
    return submit(store, "optimize", task, settings, given, run_here=True)


def record(store, job, cycles, candidate=None, variant="10,256,16", **fields):
    usual = {"status": Status.CORRECT, "message": "It is right", "device": "simulator"}
    metrics = {
        "metrics": {"cycles": cycles} if cycles else {},
        "reward": 1,
        "stages": [StageResult(each, "passed") for each in STAGE_NAMES],
    }
    verdict = Verdict(task=job.task, variant=variant, **usual | metrics | fields).to_dict()
    candidate = candidate or NewCandidate("plan.json", {"plan.json": "{}"}, f"{cycles}", "search")
    return store.results.record(job, candidate, verdict, objective=cycles, job_seconds=1, files={})


@pytest.mark.parametrize(
    ("address", "missing"),
    [
        *((f"/{x}?job=999", "job 999") for x in ("live", "replay", "jobs", "training", "models")),
        *((f"/{x}?job=1", "job 1") for x in ("explorer", "check", "replay")),
        *((f"/{x}?candidate=999", "candidate 999") for x in ("inspector", "live", "telemetry")),
        ("/inspector?beside=x", "candidate x"),
        ("/pac?evaluation=999", "job 999"),
        ("/live?sample=999", "sample 999"),
        ("/replay?recording=none", "recording none"),
        ("/training?run=none", "run none"),
        ("/telemetry?host=none", "host none"),
    ],
)
def test_nothing_takes_the_place_of_what_is_missing(store, address, missing):
    record(store, search(store), 500)
    app = open_page(address)
    (error,) = (each.value.replace("\\", "") for each in app.error)
    assert (error.startswith("There is no"), missing in error) == (True, True)
    assert not app.metric


def test_the_leaderboard_names_its_shapes_in_words(store):
    job = search(store)
    for cycles, variant in enumerate(("3,2048,6 with indices", "unknown", "10,256,16"), 500):
        record(store, job, cycles, variant=variant)
    offered = str([each.options for each in open_page("/leaderboard").selectbox])
    assert "tree height 3, batch 2,048, 6 rounds, with indices" in offered
    assert ("unknown" in offered, "10,256,16" in offered) == (True, False)


def test_lists_give_a_status_in_words_and_leave_a_files_name(store):
    job = submit(store, "evaluate", "wcc", {}, run_here=True)
    candidate = NewCandidate("my_own.cu", {"my_own.cu": ""}, "0", "search")
    record(store, job, None, candidate, "rmat 10000 on emulator", status=Status.RUNTIME_ERROR)
    store.jobs.heartbeat(job, elapsed_seconds=1, progress=1, message=Status.RUNTIME_ERROR)
    store.jobs.end(job, JobState.FINISHED)
    assert "runtime error" in str([each.proto.label for each in open_page("/").get("page_link")])
    for address in ("/inspector?candidate=1", "/telemetry?candidate=1"):
        assert "my_own.cu, runtime error" in text_of(open_page(address)), address


def test_a_search_stays_on_the_page_and_stop_stops_no_other(store):
    record(store, first := search(store, shape="3,16,6"), 500, variant="3,16,6")
    record(store, second := search(store), 900)
    app = open_page(f"/live?job={first.id}")
    assert "500 cycles" in text_of(app)
    store.jobs.end(first, JobState.FINISHED)
    assert button_of(rerun(app), "Stop").disabled

    app = open_page("/live")
    record(store, third := search(store, seconds=9), 800)
    assert "900 cycles" in text_of(rerun(app))
    button_of(app, "Stop").click()
    rerun(app)
    assert [store.jobs.get(x.id).stop_requested for x in (second, third)] == [True, False]


def test_a_training_run_stays_on_the_page_when_a_script_starts_another(store):
    def start(name, reward):
        job = submit(store, "script", "vliw", {}, run_here=True)
        metrics = {"reward": reward, "reward/ours": 1, "reward/length": 0.5}
        run = store.runs.take_over(job, name, 0)
        store.runs.add_step(job, run, Step(job.id, Stage.GRPO, 1, metrics), [])
        return job

    first = start("watched", 1.25)
    app = open_page("/training")
    second = start("newer", 2.5)
    assert rerun(app).metric[0].value == "1.25"
    assert [each["name"] for each in charts_of(app)["Each reward"]["data"]] == ["length", "ours"]
    button_of(app, "Stop").click()
    rerun(app)
    assert [store.jobs.get(x.id).stop_requested for x in (first, second)] == [True, False]


def test_the_headline_says_that_the_given_code_did_not_build(store):
    job = search(store, Candidate.of("mine.py", "def"))
    (given,) = store.results.candidates_of(job.id, proposer=PERSON)
    record(store, job, None, given, status=Status.BUILD_ERROR, message="invalid syntax")
    store.jobs.end(job, JobState.FINISHED)
    assert "It tried nothing of its own" in text_of(open_page("/live"))

    job = search(store, Candidate.of("mine.py", "def"))
    (given,) = store.results.candidates_of(job.id, proposer=PERSON)
    record(store, job, None, given, status=Status.BUILD_ERROR, message="invalid syntax")
    record(store, job, 2_290)
    text = text_of(open_page("/live"))
    assert "did not build: invalid syntax" in text
    assert "from the built-in plan.json, and not from a person's code" in text


def test_a_correct_result_with_no_figure_is_not_called_missing(store):
    job = submit(store, "evaluate", "wcc", {}, run_here=True)
    record(store, job, None, variant="rmat 10000 on emulator, estimated for H100")
    app = open_page("/live?task=wcc")
    assert "1 correct, but not ranked" in text_of(app)
    assert not charts_of(app)


def test_the_summary_of_a_killed_search_comes_from_the_store(store):
    job = search(store)
    store.jobs.heartbeat(job, elapsed_seconds=1, progress=0, message="1 evaluated, best 454 cycles")
    for cycles in (454, 90, 200):
        record(store, job, cycles)
    age_heartbeat(store, job.id, 60)
    assert origin_of(store, store.jobs.get(job.id)).message == "3 evaluated, best 90 cycles"
    assert "3 evaluated, best 90 cycles" in text_of(open_page("/jobs"))
    assert "best 90 cycles" in str([each.proto.label for each in open_page("/").get("page_link")])


def test_a_host_with_a_gpu_does_not_call_an_estimate_a_time(store, monkeypatch):
    job = submit(store, "evaluate", "wcc", {}, run_here=True)
    record(store, job, 111.5, variant="rmat 10000 on emulator, estimated for H100")
    monkeypatch.setattr(wcc_task, "find_gpu", lambda: Gpu("H100", "GPU-0", 90, None, "580"))
    assert "111.5 µs, estimated" in text_of(open_page("/"))


def test_results_stand_beside_their_own_source_and_an_old_tab_replaces_no_draft(store):
    def sources(app):
        sent = (json.loads(each.proto.json or "{}") for each in app.get("bidi_component"))
        return [each["files"] for each in sent if "files" in each]

    for name in ("first.cu", "second.cu"):
        submit(store, "explore", "", {}, Candidate.of(name, f"// {name}"))
    app = open_page("/explorer")
    assert sources(app) == [[["second.cu", "// second.cu"]]]
    for job, name in (("1", "first.cu"), ("2", "first.cu")):
        app.query_params["job"] = job
        assert sources(rerun(app))[0][0][0] == name
    assert "These results are out of date" in text_of(app)
