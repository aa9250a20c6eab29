"""What is recorded of a `vliw` run, and what is made of it."""

import json

import pytest

from backend.catalog import open_task
from backend.optimize.ablation import parameter_importances, switch_effects
from backend.runtime.evaluation import evaluate_with_artifacts
from backend.service.request import Request
from backend.tasks.vliw.findings import bounds, findings, what_binds
from backend.tasks.vliw.inspection import InspectedRun
from kernelforge import evaluate
from tests.helpers import LOOP
from verification.core.candidate import Candidate
from verification.core.errors import InputError

VALUE = 9  # Its address, at the shape 0,1,1.
CHAIN = [
    {"load": [["const", 0, VALUE], ["const", 1, 5]]},
    {"debug": [["comment"]]},
    {"valu": [["vbroadcast", 8, 1]], "alu": [["+", 2, 1, 1], ["<<", 3, 1, 1]]},
    {"alu": []},
    {"store": [["store", 0, 15]]},
    {"load": [["load_offset", 3, -1, 1]]},
    {"alu": [["+", 4, 4, 2]], "store": [["store", 0, 4]]},
]


def inspected(code, shape):
    settings = Request("evaluate", "vliw", {"shape": shape, "epsilon": 0.5}).settings
    done = evaluate_with_artifacts("vliw", settings, Candidate.of("mine", code))
    return done.verdict, InspectedRun(done.artifacts.__getitem__)


def test_a_small_program_by_hand():
    _, run = inspected(json.dumps(CHAIN), "0,1,1")
    assert run.inspection.bundles.tolist() == [0, 2, -1, 4, 5, 6]
    assert run.inspection.slots[1].tolist() == [2, 1, 0, 0, 0]
    assert run.inspection.live_words.tolist() == [2, 3, 3, 2, 3, 0]
    assert run.inspection.critical_path == 5  # const, broadcast, store, load and store.
    assert run.slots_at(1, "alu") == ["+ 2 1 1", "<< 3 1 1"]
    assert run.slots_at(2, "alu") == []


def test_a_loop_is_shown_as_it_ran_and_its_findings_are_the_hints():
    verdict, run = inspected(LOOP, "3,16,6")
    assert run.inspection.cycles == verdict.metrics["cycles"] > run.inspection.bundles.max()
    assert run.metrics.items() <= verdict.metrics.items()
    assert all(0 <= each.cycles <= run.inspection.cycles for each in bounds(run.metrics))
    _, *hints = open_task("vliw", {}).prompter.explain(None, verdict)
    assert hints == list(findings(run.metrics))

    events = json.loads(run.perfetto_trace())["traceEvents"]
    slices = [each for each in events if each["ph"] == "X"]
    assert len({(x["tid"], x["ts"]) for x in slices}) == sum(verdict.metrics["slots"].values())
    assert {each["tid"] for each in slices} <= {
        x["tid"] for x in events if x["name"] == "thread_name"
    }


@pytest.mark.parametrize(
    ("work", "path", "sentence"),
    [
        ({"load": 190}, 9, "The load engine binds: it needs 95 of the 100 cycles."),
        ({"alu": 1170, "valu": 590}, 9, "Arithmetic binds: it needs 99 of the 100 cycles."),
        ({"valu": 590}, 9, "The valu engine binds: it needs 99 of the 100 cycles."),
        ({"alu": 100}, 90, "The critical path binds: it needs 90 of the 100 cycles."),
        ({"flow": 20}, 9, "Packing binds: the flow engine needs the most, and that is only 20"),
    ],
)
def test_what_binds(work, path, sentence):
    slots = dict.fromkeys(("alu", "valu", "load", "store", "flow"), 0) | work
    assert what_binds({"cycles": 100, "slots": slots, "critical_path": path}).startswith(sentence)
    assert len(list(findings({"cycles": 100, "slots": slots}))) > 1  # As older verdicts are.


@pytest.mark.parametrize(
    ("work", "path", "advice"),
    [
        ({"alu": 1170, "valu": 590}, 9, {"only less arithmetic"}),
        ({"valu": 590}, 9, {"idle alu slots"}),
        ({"load": 20}, 30, {"Interleave"}),
        ({"load": 20}, 90, {"Shorten it"}),
    ],
)
def test_the_advice_fits_what_binds(work, path, advice):
    slots = dict.fromkeys(("alu", "valu", "load", "store", "flow"), 0) | work
    said = " ".join(findings({"cycles": 100, "slots": slots, "critical_path": path}))
    every = ("only less arithmetic", "idle alu slots", "Interleave", "Shorten it")
    assert {each for each in every if each in said} == advice


@pytest.mark.parametrize("content", [b"", b"PK\x05\x06" + bytes(18), b"\x80\x04N."])
def test_a_damaged_record_is_named(content):
    with pytest.raises(InputError, match="damaged"):
        InspectedRun(lambda _: content)


def test_indices_count_only_when_asked_for():
    plan, options = {"keep_in_scratch": True}, {"shape": "3,8,2", "epsilon": 0.5}
    settings = Request("evaluate", "vliw", options).settings
    done = evaluate_with_artifacts("vliw", settings, Candidate.of("plan.json", json.dumps(plan)))
    program = json.loads(done.artifacts["program.json"])
    rejected = evaluate("vliw", program, with_indices=True, **options)
    assert (done.verdict.correct, rejected.status) == (True, "incorrect")
    assert "8 of its 8 indices are wrong" in rejected.message
    written = evaluate("vliw", plan, with_indices=True, **options)
    assert (written.correct, written.variant) == (True, "3,8,2 with indices")


def test_worth_comes_from_plans_that_differ_in_one_knob():
    knobs = {"a": (0, 1), "b": (0, 1), "untried": (0, 1), "x": range(9), "y": range(9)}
    off = dict.fromkeys(knobs, 0)
    tried = [(off, 900), (off | {"a": 1}, 500), (off | {"b": 1, "x": 4}, 300)]
    tried += [
        (off | {"a": 1, "b": 1, "x": x, "y": y}, 100 + 10 * abs(x - 4) + (x * 5 + y) % 3 / 10)
        for x in range(9)
        for y in range(0, 9, 2)
    ]
    assert list(switch_effects(knobs, tried)) == [("a", 300, 100.2), ("b", 500, 140)]
    first, second = parameter_importances(knobs, tried)
    assert (first.name, first.best, first.trials) == ("x", 4, 45)
    assert first.importance > 4 * second.importance
    assert parameter_importances(knobs, tried[:5]) == parameter_importances(knobs, []) == []


def test_the_command(kernelforge, tmp_path):
    (tmp_path / "loop.py").write_text(LOOP)
    kernelforge("eval", "vliw", "loop.py", "--shape", "2,8,2")
    found = json.loads(kernelforge("inspect", 1, "--json", "--trace", "run.json").stdout)
    assert found["bounds"]["critical path"] == found["critical_path"]
    assert json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    assert "there is no candidate 2" in kernelforge("inspect", 2).stderr
