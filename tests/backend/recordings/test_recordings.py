import io
import json
import zipfile
from contextlib import closing

import pytest

from backend.recordings.origin import origin_of
from backend.recordings.reading import SHIPPED, import_recording
from backend.recordings.writing import write_recording
from backend.runtime.executor import LocalExecutor
from backend.runtime.records import verdict_of
from backend.runtime.runner import JobRunner
from backend.service.request import Request
from dashboard.replay.timeline import Timeline
from storage.errors import StoreError
from storage.records import JobState
from storage.store import Store
from tests.helpers import submit
from verification.core.errors import InputError
from verification.tasks.operators.options import ProblemSource
from verification.tasks.operators.problem import path_of


def exported(store, job, **how):
    write_recording(store, store.jobs.get(job.id), file := io.BytesIO(), **how)
    return file


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("source"))
    job = submit(store, "optimize", "vliw", {"shape": "3,16,6", "seconds": 2}, run_here=True)
    with closing(LocalExecutor(quick=True)) as executor:
        JobRunner(store, job, executor).run()
    device = store.telemetry.register(job.runner.rpartition(":")[0], "GPU-0", {"index": 0})
    store.telemetry.add(int(job.heartbeat_at) + 1, {device: {"watts": 300}})
    return store, store.jobs.get(job.id)


def changed(file, member, change):
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(new := io.BytesIO(), "w") as archive:
        for name in old.namelist():
            content = old.read(name)
            archive.writestr(name, change(content) if member in name else content)
    return new


def test_a_job_plays_the_same_elsewhere_and_counts_for_nothing_there(search, store, tmp_path):
    there, job = search
    here = import_recording(store, exported(there, job), "mine.forge")
    again = Store(tmp_path / "third")
    third = import_recording(again, exported(store, here), "again.forge")
    original = Timeline(there, job)
    for copy in (Timeline(store, here), Timeline(again, third)):
        assert copy.facts_at(copy.seconds) == original.facts_at(original.seconds)
        assert copy.facts_at(0) == {"Evaluated": "0"}
        assert copy.figures_at(copy.seconds)["Power (W)"].data[0].y == (300,)
        assert (copy.origin.device, copy.origin.created_at) == ("the simulator", job.created_at)

    best = store.results.best_of_job(here.id).candidate_id
    assert (verdict_of(store, best).imported, verdict_of(there, best).imported) == (True, False)
    assert store.artifacts.read(best, "program.json") == there.artifacts.read(best, "program.json")
    assert store.journal.latest_metrics(here.id) == there.journal.latest_metrics(job.id)
    assert (
        store.results.fastest("vliw", "3,16,6", 9)
        == store.results.newest("vliw", "3,16,6", 9)
        == []
    )
    assert (store.tallies.by_status(), store.telemetry.devices()) == ({}, [])
    with pytest.raises(StoreError, match="only be replayed"):
        store.jobs.resume(here.id)


def test_code_can_be_left_out(search):
    with zipfile.ZipFile(exported(*search, with_code=False)) as archive:
        everything = b"".join(map(archive.read, archive.namelist()))
    assert (b"vectorize" in everything, b'"load": [' in everything) == (False, False)


@pytest.mark.parametrize(
    ("member", "change", "words"),
    [
        (
            "recording.json",
            lambda x: x.replace(b'"format": 1', b'"format": 2'),
            "newer KernelForge",
        ),
        ("recording.json", lambda x: x.replace(b'"optimize"', b'"![x](y)"'), "does not know"),
        ("recording.json", lambda x: x.replace(b"3,16,6", b"3"), "shape must be"),
        ("files/", lambda x: x + b" ", "checksum"),
        ("rows/", lambda x: x.replace(b'"candidates"', b'"jobs"'), "no table"),
        ("rows/", lambda x: x.replace(b'"plan.json"', b'"../plan.json"'), "plain relative"),
        ("rows/", lambda x: x.replace(b'"status": "correct"', b'"status": 7'), "damaged"),
        ("rows/", lambda x: x.replace(b'"slot_use": {', b'"slot_use": {"x": 7, '), "damaged"),
        ("rows/", lambda x: x.replace(b'"candidate_id": 1,', b'"candidate_id": 999,'), "it lacks"),
        ("rows/", lambda x: x[:-9], "damaged"),
    ],
)
def test_a_damaged_recording_is_refused_whole(search, store, member, change, words):
    with pytest.raises(InputError, match=words):
        import_recording(store, changed(exported(*search), member, change), "mine.forge")
    assert store.jobs.newest(9) == []


def test_it_brings_its_own_files_and_can_name_no_others(store, tmp_path):
    (tmp_path / "mine.py").write_text(path_of(ProblemSource(example="softmax")).read_text())
    request = Request("baselines", str(tmp_path / "mine.py"), {"cluster": "secret:1"})
    request.keep_files(store.inputs)  # The service would try to reach that cluster.
    job = store.jobs.enqueue(request.kind, request.task, request.settings, runner="this test")
    store.journal.log(
        job.id, f"Asking at http://secret/v1, the cluster at secret:1. {store.home}/x"
    )
    store.jobs.end(job, JobState.STOPPED)
    file, other = exported(store, job), Store(tmp_path / "other")
    imported = import_recording(other, file, "mine.forge")
    assert imported.settings["problem_file"].startswith(str(other.home))
    assert "secret" not in str(origin_of(other, imported))
    (line,) = other.journal.lines(imported.id)
    assert line.text == "Asking at ADDRESS, the cluster at ADDRESS. KERNELFORGE_HOME/x"
    assert str(tmp_path) not in str(origin_of(other, imported))

    def point_here(manifest):
        data = json.loads(manifest)
        data["origin"]["settings"]["problem_file"] = str(tmp_path / "mine.py")
        return json.dumps(data)

    with pytest.raises(InputError, match="damaged"):
        import_recording(other, changed(file, "recording.json", point_here), "mine.forge")


def test_the_shipped_ones_play_and_hold_no_plan(store):
    played = {}
    for path in SHIPPED.glob("*.forge"):
        timeline = Timeline(store, import_recording(store, path, path.name))
        played[path.stem] = timeline.figures_at(timeline.seconds)
        with zipfile.ZipFile(path) as archive:
            assert not [x for x in archive.namelist() if b'vectorize\\"' in archive.read(x)]
    assert "Reward" in played["a-training-run"]
    lines = {each.name: each.y for each in played["a-training-run"]["Cycles"].data}
    assert lines["greedy"][0] > 1363 > lines["greedy"][-1]
    assert list(lines["random: best so far"]) == sorted(lines["random: best so far"], reverse=True)
    assert "The counterexample" in played["a-caught-race"]
