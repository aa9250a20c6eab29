"""Who may ask for what, and what the service does with a request."""

import time
from contextlib import closing

import pytest

from backend.catalog import JOB_KINDS, PROPOSERS
from backend.runtime import placement
from backend.runtime.executor import LocalExecutor
from backend.runtime.runner import JobRunner
from backend.service import permissions
from backend.service.access import PasswordCheck
from backend.service.permissions import Visitor, allowed_options
from backend.service.request import Request
from backend.service.service import Service
from tests.helpers import LOOP
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.sandbox import Confinement

LOCAL = Visitor(is_remote=False)


def evaluation(**settings):
    return Request("evaluate", "vliw", {"shape": "3,16,6", **settings}, Candidate.of("a.py", LOOP))


@pytest.mark.parametrize(
    ("environment", "is_remote", "knows_password", "is_confined", "may_act"),
    [
        ({}, False, False, False, True),
        ({}, True, True, True, False),
        ({"KERNELFORGE_PASSWORD": "x"}, False, False, True, False),
        ({"KERNELFORGE_PASSWORD": "x"}, True, True, True, True),
        ({"KERNELFORGE_PASSWORD": "x"}, True, True, False, False),
        ({"KERNELFORGE_PASSWORD": "x", "KERNELFORGE_READ_ONLY": "1"}, False, True, True, False),
    ],
)
def test_who_may_act(monkeypatch, environment, is_remote, knows_password, is_confined, may_act):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(permissions, "confinement", lambda: Confinement(is_confined, ""))
    assert (Visitor(is_remote, knows_password).refusal is None) is may_act


def test_each_wrong_guess_costs_a_second(monkeypatch):
    monkeypatch.setenv("KERNELFORGE_PASSWORD", "é")
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    assert [PasswordCheck().admits(each) for each in ("", "\ud800", "é")] == [False, False, True]
    assert waits == [1, 1, 0]


def test_one_who_may_only_look_changes_nothing(store):
    job, looking = Service(store).submit(evaluation()), Service(store, Visitor(is_remote=True))
    for change, argument in (
        (looking.submit, evaluation()),
        (looking.claim, evaluation()),
        (looking.stop, job.id),
        (looking.resume, job.id),
    ):
        with pytest.raises(InputError, match="Read-only"):
            change(argument)
    assert store.jobs.newest(9) == [job]


@pytest.mark.parametrize(
    ("kind", "task", "settings", "refusal"),
    [
        ("serve_env", "vliw", {}, "start a serve_env job"),
        ("evaluate", "vliw", {"on": "modal"}, "set on"),
        ("evaluate", "vliw", {"cluster": "tcp://127.0.0.1:1"}, "set cluster"),
        ("train", "vliw", {"trust_remote_code": True}, "set trust_remote_code"),
        ("train", "vliw", {"hub_repo": "a/b"}, "set hub_repo"),
        ("tune", "", {"name": "a", "llama_cpp": "/bin"}, "set llama_cpp"),
        ("evaluate", "wcc", {"graph": __file__}, "name a file for graph"),
    ],
)
def test_a_visitor_is_refused_what_is_not_listed(store, kind, task, settings, refusal):
    with pytest.raises(InputError, match=f"only a command line can {refusal}"):
        Service(store, LOCAL).submit(Request(kind, task, settings))
    assert store.jobs.newest(9) == []


def test_the_list_names_only_real_options():
    for kind, entry in JOB_KINDS.items():
        entries = [entry, *(PROPOSERS.values() if entry.has_proposer else ())]
        real = {option.name for each in entries for option in each.options}
        assert set(allowed_options(kind, "") or ()) <= real, kind


def test_a_visitor_can_name_the_file_that_they_uploaded(store):
    service = Service(store, LOCAL)
    option = next(each for each in Request("baselines", "wcc").options if each.name == "graph")
    kept = service.keep_uploads(option, {"../roads.txt": b"0 1\n"})
    assert service.submit(Request("baselines", "wcc", {"graph": kept})).settings["graph"] == str(
        kept
    )
    assert store.inputs.holds(kept)


def test_a_double_click_makes_one_job_and_two_commands_make_two(store):
    clicks = [Service(store, LOCAL).submit(each).id for each in (evaluation(), evaluation())]
    other = Service(store, LOCAL).submit(evaluation(epsilon=0.5)).id
    assert (*clicks, other, Service(store).submit(evaluation()).id) == (1, 1, 2, 3)


def test_a_bad_option_is_refused_as_the_request_is_made():
    with pytest.raises(InputError, match="epsilon"):
        evaluation(epsilon=2)


def test_a_worker_without_a_sandbox_refuses_a_remote_visitors_job(store, monkeypatch):
    monkeypatch.setenv("KERNELFORGE_PASSWORD", "x")
    job = Service(store, Visitor(is_remote=True, knows_password=True)).claim(evaluation())
    monkeypatch.setattr(placement, "confinement", lambda: Confinement(False, "no sandbox"))
    with closing(LocalExecutor(quick=True)) as executor:
        JobRunner(store, job, executor, placement.run_in_its_place).start().wait()
    assert "would run unconfined" in store.jobs.get(job.id).message
