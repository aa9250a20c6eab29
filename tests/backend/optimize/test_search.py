"""The search proposer, on a space whose best point is known."""

import json
from contextlib import closing
from types import SimpleNamespace
from typing import ClassVar

import pytest

from backend.catalog import open_task
from backend.optimize import search, superoptimizing
from backend.optimize.options import SearchOptions
from backend.optimize.proposer import Trial
from backend.optimize.search import SearchProposer
from backend.optimize.spaces import SpacesProposer
from backend.runtime.executor import LocalExecutor
from tests.helpers import eventually
from verification.core.candidate import Candidate


class Bowl:
    knobs: ClassVar = {"helps": (0, 1), "hurts": (0, 1), "x": range(6), "y": range(0, 50, 10)}

    def candidate_with(self, knobs):
        return Candidate.of("plan.json", json.dumps(knobs))

    def knobs_of(self, candidate):
        return json.loads(candidate.text) if candidate.entry == "plan.json" else None

    def cost(self, knobs):
        if knobs["x"] == 5:
            return None
        return (
            100
            - 50 * knobs["helps"]
            + 20 * knobs["hurts"]
            + abs(knobs["x"] - 3)
            + abs(knobs["y"] - 20)
        )


def explore(proposer, trials, limit=1000):
    proposals = []
    while len(proposals) < limit and (proposal := proposer.propose()):
        proposals.append(proposal)
        cost = Bowl().cost(Bowl().knobs_of(proposal.candidate))
        trials.append(Trial(len(trials) + 1, proposal.candidate, cost))
        proposer.observe(trials[-1])
    return proposals


def test_it_starts_with_everything_off_and_finds_the_best_without_repeats():
    trials = []
    proposals = explore(SearchProposer(Bowl()), trials)
    first = [list(json.loads(each.candidate.text).values()) for each in proposals[:3]]
    assert first == [[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0]]
    assert [each.parent_id for each in proposals[:4]] == [None, 1, 2, 2]
    assert len({each.candidate.text for each in proposals}) == len(proposals) < 1000
    assert min(trial.objective for trial in trials if trial.objective) == 50


def test_shown_its_history_it_goes_on_where_it_was():
    trials = []
    explore(SearchProposer(Bowl()), trials, limit=10)
    resumed = SearchProposer(Bowl())
    for trial in trials:
        resumed.observe(trial)
    explore(resumed, trials, limit=10)
    assert len({trial.candidate.text for trial in trials}) == 20


def test_it_builds_on_a_plan_that_it_was_given():
    proposer = SearchProposer(Bowl())
    proposer.observe(Trial(98, Candidate.of("kernel.py", "not a plan"), 1))
    proposer.observe(
        Trial(99, Bowl().candidate_with({"helps": 1, "hurts": 0, "x": 3, "y": 21}), 51)
    )
    assert explore(proposer, [], limit=4)[-1].parent_id == 99


def test_a_slow_first_trial_does_not_hold_up_the_rest(monkeypatch):
    proposer = SearchProposer(Bowl())
    assert proposer.propose()
    assert proposer.propose() is None
    monkeypatch.setattr(search, "_PATIENCE_SECONDS", 0)
    assert len(explore(proposer, [], limit=5)) == 5


def vliw_proposer(given, objective, **options):
    artifacts = SimpleNamespace(read=lambda *_: given.text.encode())
    context = SimpleNamespace(
        kit=open_task("vliw", {}), store=SimpleNamespace(artifacts=artifacts), log=print
    )
    proposer = SpacesProposer(context, given, SearchOptions(**options))
    proposer.observe(Trial(1, given, objective))
    return proposer


@pytest.mark.parametrize(("plans_cost", "repackings"), [(50, 1), (500, 3)])
def test_repacking_goes_on_only_where_plans_do_no_better(plans_cost, repackings):
    given = Candidate.of("mine.json", '[{"load": [["const", 0, 0]]}]')
    proposer, entries = vliw_proposer(given, 1000), []
    for number in range(2, 30):
        candidate = proposer.propose().candidate
        entries.append(candidate.entry)
        cost = plans_cost if candidate.entry == "plan.json" else 100
        proposer.observe(Trial(number, candidate, cost))
    assert entries[:14] == ["improve.json"] + ["plan.json"] * 13
    assert entries.count("improve.json") == repackings


def test_a_given_plan_keeps_the_fields_that_are_not_searched():
    given = Candidate.of("plan.json", '{"schedule": true, "stagger": 7, "groups_in_flight": 3}')
    proposal = vliw_proposer(given, 1000, only_given=True).propose()
    plan = json.loads(proposal.candidate.text)
    assert (proposal.parent_id, plan["stagger"], plan["groups_in_flight"]) == (1, 7, 3)


@pytest.mark.slow
def test_a_long_search_goes_on_with_what_the_superoptimizer_finds(monkeypatch):
    monkeypatch.setattr(superoptimizing, "_WAIT_SECONDS", 0)
    kit, log = open_task("vliw", {"shape": "1,8,1"}), []
    given = kit.search.plans.candidate_with({"vectorize": True, "keep_in_scratch": True})
    with closing(LocalExecutor(quick=True)) as executor:
        context = SimpleNamespace(kit=kit, executor=executor, log=log.append)
        proposer = SpacesProposer(context, given, SearchOptions(only_given=True))
        proposer.observe(Trial(1, given, cycles := kit.task.evaluate(given).metrics["cycles"]))
        proposer.propose()
        assert proposer.is_busy
        found = eventually(lambda: (each := proposer.propose()) and log and each, 120)
    assert (found.parent_id, proposer.is_busy) == (1, False)
    assert json.loads(found.candidate.text)["rewrites"][0]["rule"] in log[0]
    assert kit.task.evaluate(found.candidate).metrics["cycles"] < cycles
