"""What an agent may ask for, and what it is told."""

from contextlib import closing

import pytest

from backend.agent.connection import Connection
from backend.agent.run import ToolCall
from backend.check.sources import CheckSources
from backend.service.service import Service
from storage.records import JobState
from tests.helpers import LOOP, builder, eventually
from tests.verification.tasks.operators.sources import RELU
from verification.core.errors import InputError

pytestmark = pytest.mark.slow

SMALL = {"shape": "3,16,6"}


@pytest.fixture
def agent(warm_home, store):
    with closing(Connection(store)) as connection:
        yield connection


def evaluate(agent, code=LOOP, task="vliw", parent=None, **options):
    return agent.evaluate(ToolCall(), task, code, {}, options or SMALL, parent)


def test_it_may_set_only_what_a_visitor_may(agent, store, tmp_path, monkeypatch):
    (secret := tmp_path / "secret.py").write_text(RELU)
    for task, options, refusal in (
        ("wcc", {"graph": str(secret)}, "only a command line can name a file"),
        (str(secret), {"epsilon": 0.5}, "only a command line can name a file"),
        ("vliw", {"cluster": "tcp://127.0.0.1:1"}, "only a command line can set cluster"),
        ("vliw", {"seed": 1}, "there is no option 'seed'"),
    ):
        with pytest.raises(InputError, match=refusal):
            evaluate(agent, task=task, **options)
        with pytest.raises(InputError, match=refusal):
            agent.get_task(task, options, None)
    with pytest.raises(InputError, match="no candidate 7"):
        evaluate(agent, parent=7)
    monkeypatch.setenv("KERNELFORGE_READ_ONLY", "1")
    with pytest.raises(InputError, match="KERNELFORGE_READ_ONLY"):
        evaluate(agent)
    assert store.jobs.newest(1) == []


def test_a_problem_becomes_a_task(agent):
    assert "torch.relu(x)" in agent.get_task("mine", {}, RELU)
    assert agent.list_tasks().startswith("mine: A ModelNew")
    with pytest.raises(InputError, match="names another task"):
        agent.get_task("wcc", {}, RELU)


def test_a_run_branches_and_one_that_is_stopped_gives_way_to_another(agent, store):
    told = evaluate(agent, builder("self.instrs = nothing"))
    assert told.startswith("build_error: perf_takehome.py, line 3: NameError")
    assert ">    3 |         self.instrs = nothing" in told
    evaluate(agent)
    assert "Your best is candidate 2" in evaluate(agent, LOOP + "\n# Again.", parent=1)
    assert [each.parent_id for each in store.results.of_job(1)] == [None, 1, 1]
    assert store.jobs.get(1).needs_sandbox

    Service(store).stop(1)
    eventually(lambda: store.jobs.get(1).state is JobState.STOPPED)
    with pytest.raises(InputError, match="ended with its connection"):
        Service(store).resume(1)
    assert evaluate(agent).startswith("correct")
    assert len(store.results.of_job(2)) == 1


def test_a_program_is_checked_and_explored(agent):
    source = CheckSources().starters()["A race between streams"].text
    told = agent.check(ToolCall(), source, {}, {"profile": True})
    assert told.startswith("faulty: ")
    assert all(
        words in told for words in ("    2 | __global__ void fill", "    4 | ", "An estimated")
    )
    assert "fill on sm_90: " in agent.explore(ToolCall(), 1, {}, {"arch": "sm_90"})
    assert "main.sm_90.sass" in agent.details(2, None, 0)
    with pytest.raises(InputError, match=r"has no 'x', but: main\.cu"):
        agent.details(1, "x", 0)
