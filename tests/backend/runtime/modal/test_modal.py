"""Modal's own library builds the app. Only the service is replaced: the function runs here."""

import itertools
import os
import pickle
import threading
from contextlib import closing, nullcontext
from types import SimpleNamespace

import modal
import pytest

from backend.runtime.executor import LocalExecutor
from backend.runtime.modal import job as cloud
from backend.runtime.modal.job import requirements_of
from backend.runtime.placement import run_in_its_place
from backend.runtime.records import verdict_of_evaluation
from backend.runtime.runner import JobRunner
from backend.training.finetune.report import report_of
from storage.records import JobState
from tests import small_model
from tests.backend.training.finetune.test_tune import row
from tests.helpers import ENDLESS, LOOP, eventually, submit
from tests.tiny_model import make_exportable_model
from verification.core.candidate import Candidate
from verification.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*is executing locally")

_NO_FOLDERS = SimpleNamespace(isdir=lambda path: False)
ON_MODAL = {"on": "modal", "gpu": "h100"}


@pytest.fixture
def service(monkeypatch, tmp_path):
    """The specifications of the functions that were called."""
    called = []

    def run_here(function, order):
        called.append(function._spec_)
        reports = function.local(pickle.loads(pickle.dumps(order)))
        with closing(reports):
            yield from (pickle.loads(pickle.dumps(each)) for each in reports)

    monkeypatch.setenv("MODAL_TOKEN_ID", "ak-test")
    monkeypatch.setenv("MODAL_TOKEN_SECRET", "as-test")
    monkeypatch.setenv("MODAL_SERVER_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("HF_TOKEN", "hf_test")
    monkeypatch.setattr(modal.App, "run", lambda app: nullcontext())
    monkeypatch.setattr(modal.Function, "remote_gen", run_here)
    monkeypatch.setattr(cloud, "OUTPUTS", str(tmp_path / "volume"))
    return called


def run(store, job):
    with closing(LocalExecutor(quick=True)) as executor:
        JobRunner(store, job, executor, run_in_its_place).run()
    return store.jobs.get(job.id)


def start(store, kind, task, settings, source=None):
    candidate = source and Candidate.of("kernel.py", source)
    return submit(store, kind, task, settings | ON_MODAL, candidate, run_here=True)


@pytest.fixture
def in_the_container(monkeypatch):
    """A test's model is a folder, which stands for one on the Hub."""
    monkeypatch.setattr(cloud, "os", SimpleNamespace(**vars(os) | {"path": _NO_FOLDERS}))


def test_the_image_has_the_projects_dependencies_and_never_its_name():
    base, export = requirements_of(()), requirements_of({"export"})
    assert "numba>=0.61" in base
    assert {"gguf>=0.17", "trl>=1.20", *base} <= set(export)
    assert not [each for each in export if "kernelforge" in each or "pytest" in each or ";" in each]


@pytest.mark.slow
def test_a_verdict_comes_back_and_its_candidate_saw_no_volume_or_secret(service, store):
    submit(store, "evaluate", "vliw", {}, Candidate.of("earlier.py", ENDLESS))
    job = run(store, start(store, "evaluate", "vliw", {"shape": "3,16,6"}, LOOP))
    assert job.state is JobState.FINISHED, job.message
    assert verdict_of_evaluation(store, job.id).correct
    assert [each.id for each in store.results.candidates_of(job.id)] == [2]
    assert store.artifacts.read(2, "program.json").startswith(b"[")
    assert "Candidate 2 is correct" in str(store.journal.lines(job.id))
    assert [(x.gpus, x.volumes, list(x.secrets)) for x in service] == [("H100", {}, [])]


@pytest.mark.slow
def test_a_stop_ends_the_container(service, store):
    job = start(store, "evaluate", "vliw", {}, ENDLESS)
    (running := threading.Thread(target=run, args=(store, job))).start()
    eventually(lambda: "kernel.py" in store.jobs.get(job.id).message)
    store.jobs.stop(job.id)
    running.join()
    assert (store.jobs.get(job.id).state, store.results.of_job(job.id)) == (JobState.STOPPED, [])


@pytest.mark.slow
def test_training_goes_on_from_the_volume(service, in_the_container, store, tiny_model, tmp_path):
    settings = {"model": tiny_model, "shape": "3,16,6", "chunk_steps": 1, "target_cycles": "off"}
    settings |= {"warm_steps": 1, "eval_samples": 0, "generations": 2}
    for _ in range(2):
        job = run(store, start(store, "train", "vliw", settings))
        assert job.state is JobState.FINISHED, job.message
    (found,) = store.runs.newest(9)
    assert (found.name, found.card["parameters"] > 0) == ("vliw-plan (Modal)", True)
    steps = [(x.job_id, x.number) for x in store.runs.steps(found.id) if x.stage == "grpo"]
    assert steps == [(1, 1), (2, 2)]
    assert (tmp_path / "volume/runs/vliw-plan/step-0000002").is_dir()
    assert not (store.home / "runs").exists()
    assert [len(service[0].volumes), len(service[0].secrets)] == [1, 1]
    assert {each.host.endswith(" (Modal)") for each in store.telemetry.devices()} == {True}


@pytest.mark.slow
def test_a_tuned_model_stays_on_the_volume_and_its_report_comes_back(
    service, in_the_container, store, llama_cpp, uses_models, tmp_path
):
    from transformers import AutoTokenizer

    base = make_exportable_model(tmp_path / "base", AutoTokenizer.from_pretrained(small_model.NAME))
    (tmp_path / "chats.jsonl").write_text(row("Which colour?"))
    settings = {"base": base, "data": tmp_path / "chats.jsonl", "name": "mine"}
    job = run(store, start(store, "tune", "", settings | {"epochs": 1, "probe_tokens": 2}))
    assert job.state is JobState.FINISHED, job.message
    assert (tmp_path / "volume/models/mine" / report_of(store, job.id)["gguf"]["file"]).exists()


@pytest.mark.slow
def test_a_container_that_is_replaced_fails_the_job_and_mixes_nothing(service, store, monkeypatch):
    def preempted(function, order):
        for place in range(2):
            with closing(function.local(order)) as reports:
                yield next(itertools.islice(reports, place, None))

    monkeypatch.setattr(modal.Function, "remote_gen", preempted)
    job = run(store, start(store, "evaluate", "vliw", {}, ENDLESS))
    assert (job.state, "replaced the container" in job.message) == (JobState.FAILED, True)


def test_the_services_error_is_the_jobs(service, store, monkeypatch):
    def refuse(app):
        raise modal.exception.InvalidError("no such GPU")

    monkeypatch.setattr(modal.App, "run", refuse)
    job = run(store, start(store, "evaluate", "vliw", {}, LOOP))
    assert (job.state, job.message) == (JobState.FAILED, "Modal: no such GPU")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"gpu": "H100"}, "needs --on modal"),
        ({"on": "mars"}, "must be modal"),
        (ON_MODAL | {"model": "/"}, "cannot see /"),
        (ON_MODAL | {"cluster": "127.0.0.1:9"}, "not both"),
        (ON_MODAL | {"warm_start": "on"}, "--warm-start FILE"),
        (ON_MODAL, "modal setup"),
    ],
)
def test_what_cannot_work_is_refused_first(store, settings, words, monkeypatch):
    monkeypatch.setenv("MODAL_TOKEN_ID", "")
    with pytest.raises(InputError, match=words):
        submit(store, "train", "vliw", settings)
