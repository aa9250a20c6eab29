"""Jobs on real worker processes."""

import json
import os
import signal
from contextlib import ExitStack, closing

import psutil
import pytest

from backend.runtime.executor import LocalExecutor
from backend.runtime.jobs import evaluate
from backend.runtime.runner import JobRunner
from storage.records import JobState
from tests.helpers import (
    ENDLESS,
    LOOP,
    eventually,
    is_alive,
    running_worker,
    skip_to_interrupted,
    submit,
)
from verification.core.candidate import Candidate

LONG_SEARCH = {"shape": "3,16,6", "seconds": 600}


@pytest.fixture
def start_worker(store):
    def start():
        worker = workers.enter_context(running_worker())
        eventually(lambda: worker.pid in [each.pid for each in store.workers.live()])
        return worker

    with ExitStack() as workers:
        yield start


def evaluation(store, source, **more):
    settings = {"shape": "3,16,6", "build_seconds": 600}
    return submit(store, "evaluate", "vliw", settings, Candidate.of("kernel.py", source), **more)


def reaches(store, job, state):
    return eventually(lambda: (now := store.jobs.get(job.id)).state is state and now)


def builders_of(worker):
    def is_builder(process):
        try:
            return "-S" in process.cmdline() and "-P" in process.cmdline()
        except psutil.Error:
            return False

    return list(filter(is_builder, psutil.Process(worker.pid).children(recursive=True)))


@pytest.mark.slow
@pytest.mark.cold_start
def test_an_evaluation_waits_for_neither_a_search_nor_an_endless_builder(store, start_worker):
    worker = start_worker()
    search, stuck = submit(store, "optimize", "vliw", LONG_SEARCH), evaluation(store, ENDLESS)
    reaches(store, search, JobState.RUNNING)
    (endless,) = eventually(lambda: builders_of(worker))

    quick = reaches(store, evaluation(store, LOOP), JobState.FINISHED)
    assert quick.message.startswith("correct")
    for job in (search, stuck):
        assert store.jobs.stop(job.id).state is JobState.RUNNING
        reaches(store, job, JobState.STOPPED)
    eventually(lambda: not is_alive(endless))
    assert store.results.of_job(stuck.id) == []
    for job in [evaluation(store, LOOP) for _ in range(3)]:
        assert reaches(store, job, JobState.FINISHED).message.startswith("correct")


@pytest.mark.slow
@pytest.mark.cold_start
def test_a_killed_workers_job_is_interrupted_and_resumes_with_its_best(store, start_worker):
    worker = start_worker()
    job = submit(store, "optimize", "vliw", LONG_SEARCH)
    evaluation(store, ENDLESS)
    eventually(lambda: len(store.results.of_job(job.id)) > 12 and builders_of(worker))
    family = psutil.Process(worker.pid).children(recursive=True)
    worker.kill()
    worker.wait()

    interrupted = skip_to_interrupted(store, job.id)
    eventually(lambda: not any(map(is_alive, family)), 15)
    before, best = store.results.of_job(job.id), store.results.best_of_job(job.id)
    assert json.loads(store.artifacts.read(best.candidate_id, "program.json"))

    store.jobs.resume(job.id)
    start_worker()
    eventually(lambda: len(store.results.of_job(job.id)) > len(before) + 5)
    after = store.results.of_job(job.id)
    assert after[: len(before)] == before
    assert after[len(before)].job_seconds > interrupted.elapsed_seconds
    assert store.results.best_of_job(job.id).objective <= best.objective
    digests = [candidate.digest for candidate in store.results.candidates_of(job.id)]
    assert len(digests) == len(set(digests))


@pytest.mark.slow
def test_ctrl_c_leaves_a_workers_job_ready_to_resume(store, start_worker):
    worker = start_worker()
    job = submit(store, "optimize", "vliw", LONG_SEARCH)
    eventually(lambda: store.results.of_job(job.id))
    worker.send_signal(signal.SIGINT)
    assert worker.wait(30) == 0
    assert store.jobs.get(job.id).state is JobState.INTERRUPTED
    assert store.workers.live() == []


@pytest.mark.slow
@pytest.mark.cold_start
def test_a_lost_evaluating_process_is_not_the_candidates_fault(store, start_worker):
    worker = start_worker()
    job = evaluation(store, ENDLESS)
    (endless,) = eventually(lambda: builders_of(worker))
    os.kill(endless.parent().ppid(), signal.SIGKILL)
    reaches(store, job, JobState.FINISHED)
    (result,) = store.results.of_job(job.id)
    assert (result.status, result.reward) == ("not_evaluated", None)
    for job in [evaluation(store, LOOP) for _ in range(3)]:
        assert reaches(store, job, JobState.FINISHED).message.startswith("correct")


def test_a_crash_fails_the_job_and_is_logged(store, monkeypatch):
    monkeypatch.setattr(evaluate, "run", lambda _: 1 / 0)
    job = evaluation(store, LOOP, run_here=True)
    with closing(LocalExecutor(quick=True)) as executor:
        JobRunner(store, job, executor).run()
    ended = store.jobs.get(job.id)
    assert (ended.state, ended.message) == (JobState.FAILED, "division by zero")
    assert any("Traceback" in line.text for line in store.journal.lines(job.id))
