"""Verdicts: on honest candidates in every form, on broken ones, and on cheats."""

import json
from functools import partial

import pytest

from tests.helpers import BASELINE, ENDLESS, LOOP, SMALL, builder, judge
from verification.core.candidate import Candidate
from verification.core.verdict import Status, Verdict
from verification.sandbox import Limits, SandboxError, policy
from verification.tasks.vliw import build
from verification.tasks.vliw.check import expected_results, random_images
from verification.tasks.vliw.shape import SCORED_SHAPE, Scoring

HONEST = "super().build_kernel(*shape)\n"
FIRST_VALUE = SMALL.values.start


def outcomes(verdict):
    return [stage.outcome for stage in verdict.stages]


def test_the_baseline_takes_exactly_147734_cycles():
    verdict = judge(BASELINE, SCORED_SHAPE, name="perf_takehome.py")
    assert verdict.status is Status.CORRECT
    assert verdict.reward == pytest.approx(1 + 3000 / 147_734)
    assert verdict.to_dict()["pac"] == {"samples": 459, "epsilon": 0.01, "delta": 0.01}
    metrics = verdict.metrics
    assert (metrics["cycles"], metrics["speedup"], metrics["scratch_words"]) == (147_734, 1, 276)
    assert metrics["indices_correct"]
    assert metrics["slots"] == {
        "alu": 118_784,
        "valu": 0,
        "load": 12_564,
        "store": 8192,
        "flow": 8194,
    }
    assert metrics["slot_use"]["store"] == pytest.approx(8192 / (2 * 147_734))
    assert outcomes(verdict) == ["passed"] * 4
    assert Verdict.from_dict(json.loads(json.dumps(verdict.to_dict()))) == verdict


def test_rewards_and_limits_scale_with_the_shape():
    scored, small = Scoring(SCORED_SHAPE), Scoring(SMALL)
    assert (scored.implausible_cycles, scored.slowest_cycles, scored.stop_cycles) == (
        100,
        200_000,
        250_000,
    )
    assert (small.implausible_cycles, small.slowest_cycles, small.stop_cycles) == (2, 4732, 5916)
    assert judge(BASELINE).reward == pytest.approx(scored.reward(147_734))


def test_a_snippet_need_not_write_indices():
    verdict = judge(LOOP + "\ndef run():\n    raise SystemExit('never called')\n")
    assert verdict.correct
    assert not verdict.metrics["indices_correct"]


@pytest.mark.parametrize(
    "line",
    [
        "from kernelforge import problem",
        "from kernelforge.problem import VLEN",
        "from perf_takehome import BASELINE, KernelBuilder, do_kernel_test",
        "from problem import *; random.seed(0)",
        "import getpass; getpass.getuser()",
    ],
)
def test_a_snippet_may_import_what_it_would_outside(line):
    assert judge(f"{line}\n{LOOP}").correct


def test_a_files_own_kernel_builder_is_the_one_judged():
    assert judge(BASELINE + builder("raise NotImplementedError")).correct
    helpers_only = "class KernelBuilder(KernelBuilder):\n    build_kernel = None\n"
    assert judge(helpers_only + LOOP).correct


@pytest.mark.parametrize("pool", ["multiprocessing.Pool", "concurrent.futures.ProcessPoolExecutor"])
def test_a_builder_may_use_a_process_pool(pool):
    source = builder(f"""
        import concurrent.futures, multiprocessing
        with {pool}(2) as pool:
            print(sum(pool.map(abs, range(-99, 0))))
        super().build_kernel(*shape)""")
    verdict = judge(source)
    assert (verdict.status, verdict.output) == ("correct", "4950\n")


def test_a_given_seed_is_marked_as_a_replay():
    fresh, replay = judge(LOOP), judge(LOOP, seed=7)
    assert (fresh.replayed, "replay" in fresh.message) == (False, False)
    assert (replay.replayed, "replay" in replay.message) == (True, True)


def test_a_file_as_people_write_them():
    source = """
import os, random, unittest
from collections import defaultdict
from dataclasses import dataclass
from problem import (Engine, DebugInfo, SLOT_LIMITS, VLEN, N_CORES, SCRATCH_SIZE, Machine, Tree,
    Input, HASH_STAGES, reference_kernel, build_mem_image, reference_kernel2)
from helpers.base import KernelBuilder as Base

@dataclass
class Tuning:
    unroll: "int" = int(os.environ.get("UNROLL", 2))

class KernelBuilder(Base):
    def build_kernel(self, *shape):
        print("unrolling by", Tuning().unroll)
        super().build_kernel(*shape)
        bundles = [defaultdict(list, b) for b in self.instrs if b != {"flow": [("pause",)]}]
        bundles[-1]["debug"].append(("comment", object()))
        self.instrs = bundles + [{"load": [("const", 0, 0)]}, {"store": [("store", 0, 0)]}]

class Tests(unittest.TestCase): ...

if __name__ == "__main__":
    raise SystemExit("only when run by hand")
"""
    verdict = judge(
        Candidate("perf_takehome.py", {"perf_takehome.py": source, "helpers/base.py": BASELINE})
    )
    assert verdict.correct, verdict.message
    assert verdict.metrics["cycles"] == SMALL.baseline_cycles
    assert verdict.output == "unrolling by 2\n"


@pytest.mark.slow
def test_a_builder_may_run_the_machine():
    verdict = judge(
        builder(
            HONEST
            + """\
import problem
tree = problem.Tree.generate(3)
image = problem.build_mem_image(tree, problem.Input.generate(tree, 16, 6))
machine = problem.Machine(image, self.instrs, self.debug_info())
machine.enable_pause = machine.enable_debug = False
machine.run()
print(machine.cycle)"""
        ),
        build_seconds=120,
    )
    assert (verdict.status, verdict.output) == (Status.CORRECT, "3496\n")


@pytest.mark.parametrize("form", ["python", "json"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"```python\n{text}\n```\n",
        lambda text: f"\ufeff\n\n~~~\n{text}\n~~~".replace("\n", "\r\n"),
    ],
)
def test_how_a_file_is_saved_changes_nothing(form, save, baseline_builder):
    text = BASELINE if form == "python" else json.dumps(baseline_builder(SMALL).instrs, indent=1)
    verdict = judge(save(text))
    assert (verdict.status, verdict.metrics["cycles"]) == (Status.CORRECT, SMALL.baseline_cycles)
    assert Candidate.of("a", save(text)).digest == Candidate.of("a", text).digest


def test_repeated_bundles_and_look_alike_text_parse_like_any_json(baseline_builder):
    program = [*baseline_builder(SMALL).instrs, {}, {}]
    for extra in ([], [{"debug": [["comment", "},{"]]}], [{"debug": [["comment", {}, {}]]}]):
        verdict = judge(json.dumps(program + extra, separators=(",", ":")))
        assert (verdict.status, verdict.metrics["cycles"]) == ("correct", SMALL.baseline_cycles)
        assert verdict.stages[0].detail == f"{len(program + extra):,} bundles"


def test_the_slowest_input_gives_the_cycle_count():
    verdict = judge(
        builder(f"""
        super().build_kernel(*shape)
        self.instrs += [
            {{"load": [("const", 1000, {FIRST_VALUE}), ("const", 1001, 1)]}},
            {{"load": [("load", 1000, 1000)]}},
            {{"alu": [("&", 1000, 1000, 1001)]}},
            {{"flow": [("cond_jump_rel", 1000, 5)]}},
        ] + [{{"alu": []}}] * 5""")
    )
    assert verdict.correct
    extra = [verdict.metrics[name] - SMALL.baseline_cycles for name in ("fastest_cycles", "cycles")]
    assert extra == [4, 9]


@pytest.mark.parametrize(
    ("source", "status", "reward", "message"),
    [
        ("", "build_error", 0, "kernel.py is empty"),
        ("x = 1\ndef broken(:\n", "build_error", 0, "kernel.py, line 2: SyntaxError"),
        ("```python\n\nx = (\n```", "build_error", 0, "kernel.py, line 3: SyntaxError"),
        ("[\n{,}]", "build_error", 0, "line 2, column 2: invalid JSON"),
        ("[" * 100_000, "build_error", 0, "nested too deeply"),
        ("x = 1", "build_error", 0.02, "defines neither KernelBuilder"),
        ("[{}, 3]", "build_error", 0.02, "bundle 1 must map engine names"),
        (
            "import missing\nclass KernelBuilder: ...",
            "build_error",
            0.07,
            "line 1: ModuleNotFoundError",
        ),
        (builder("x = 1\nx / 0"), "build_error", 0.07, "kernel.py, line 4: ZeroDivisionError"),
        (
            builder("self.alloc_scratch(length=2000)"),
            "build_error",
            0.07,
            "line 3: AssertionError: scratch",
        ),
        (builder("self.instrs = None"), "build_error", 0.07, "must be a list of bundles"),
        (
            builder("raise ValueError('\\x1b[2J\\0\\ud800')"),
            "build_error",
            0.07,
            "ValueError:  [2J",
        ),
        (builder("pass"), "incorrect", 0.17, "item 0: expected"),
        (
            '[{}, {"alu": [["+", 0, 0, 0], ["vload", 0, 0]]}]',
            "runtime_error",
            0.17,
            "bundle 1, alu slot 1 ['vload', 0, 0]: alu has no operation 'vload'; it belongs to",
        ),
        (
            '[{"alu": [["+", 0, 0]]}]',
            "runtime_error",
            0.17,
            "+ takes 3 operands (dest, a, b), not 2",
        ),
        ('[{"load": [["const", 0, 1.5]]}]', "runtime_error", 0.17, "operands must be integers"),
        ('[{"alu": ["+", 0, 0, 0]}]', "runtime_error", 0.17, "a slot must be a sequence"),
        ('[{"alu": 5}]', "runtime_error", 0.17, "slots must be a list"),
        ('[{"gpu": []}]', "runtime_error", 0.17, "engine 'gpu': there is no such engine"),
        (
            '[{"load": [["const", 0, 54]]}, {"load": [["load", 0, 0]]}]',
            "runtime_error",
            0.17,
            "memory address 54 is outside its 54 words",
        ),
        (
            '[{}, {"debug": []}, {"flow": [["jump", 0]]}]',
            "timeout",
            0.17,
            "stopped after 5,916 cycles",
        ),
        (
            builder(HONEST + "self.instrs += [{'alu': []}] * 1237"),
            "timeout",
            0.17,
            "4,733 cycles is more than the 4,732",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_failure_names_its_place(source, status, reward, message):
    verdict = judge(source)
    assert (verdict.status, verdict.reward, verdict.pac) == (status, reward, None)
    assert message in verdict.message
    assert outcomes(verdict).count("failed") == 1
    assert "speedup" not in verdict.metrics


def test_a_wrong_value_is_named_and_its_seed_replays_it():
    wrong = LOOP.replace('("const", index, 0)', '("const", index, 1)')
    verdict = judge(wrong)
    found = verdict.counterexample
    assert outcomes(verdict) == ["passed", "passed", "failed", "skipped"]
    _, values = expected_results(SMALL, next(random_images(SMALL, found["seed"], 459)))
    assert values[found["item"], found["input"]] == found["expected"] != found["actual"]
    assert all(str(found[key]) in verdict.message for key in ("seed", "expected", "actual"))
    assert judge(wrong, seed=verdict.seed).counterexample == found


def spoiled_when(test):
    """An honest kernel that then zeroes a result if `test` of the tree's root (1000) says so."""
    return builder(f"""
        super().build_kernel(*shape)
        self.instrs += [
            {{"load": [("const", 1000, 7), ("const", 1001, 2**30 // 20)]}},
            {{"load": [("load", 1000, 1000), ("const", 1002, {FIRST_VALUE})]}},
            {{"alu": [{test}], "load": [("load", 1003, 1002)]}},
            {{"flow": [("select", 1003, 1000, 1500, 1003)]}},
            {{"store": [("store", 1002, 1003)]}},
        ]""")


def test_a_fault_on_one_input_in_twenty_is_found():
    verdict = judge(spoiled_when('("<", 1000, 1000, 1001)'), seed=1)
    assert verdict.status is Status.INCORRECT
    assert verdict.counterexample["input"] > 0


def test_corner_cases_run_too():
    verdict = judge(spoiled_when('("==", 1000, 1000, 1500)'), seed=1)
    assert verdict.counterexample["corner_case"] == "every word zero"


def test_right_values_in_too_few_cycles_are_not_believed(monkeypatch):
    monkeypatch.setattr(Scoring, "implausible_cycles", SMALL.baseline_cycles)
    verdict = judge(BASELINE)
    assert (verdict.status, verdict.stages[-1].outcome) == (Status.INCORRECT, "failed")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (ENDLESS, "timeout", "ran for more than"),
        ("x = bytearray(2**40)", "build_error", "memory"),
        ("x = []\nwhile True: x.append(b'x' * 2**24)", "build_error", "memory"),
        ("import sys; sys.exit(0)", "build_error", "line 3: it called sys.exit(0)"),
        ("import os; os._exit(0)", "build_error", "exited with code 0 before it gave a program"),
        ("import ctypes; ctypes.string_at(0)", "build_error", "signal 11"),
        ("self.build_kernel()", "build_error", "RecursionError"),
        ("input()", "build_error", "EOFError"),
        ("while True: print('x' * 999)", "build_error", "printed more than 16 MB"),
    ],
)
def test_a_runaway_gets_a_verdict_and_the_next_candidate_runs(body, status, message, monkeypatch):
    monkeypatch.setattr("verification.tasks.vliw.task.Limits", partial(Limits, memory_bytes=2**28))
    verdict = judge(builder(body), build_seconds=1 if status == "timeout" else 60)
    assert verdict.status == status
    assert message in verdict.message
    assert len(verdict.output) <= 8192
    assert judge(LOOP).correct


def test_a_thread_left_behind_does_not_hold_up_the_verdict():
    source = builder(
        HONEST + "import threading, time\nthreading.Thread(target=time.sleep, args=[99]).start()"
    )
    assert judge(source).correct


def test_answers_fitted_to_a_known_seed_fail_on_fresh_ones():
    _, values = expected_results(SMALL, next(random_images(SMALL, 123, 1)))
    program = []
    for item, value in enumerate(values[:, 0].tolist()):
        program += [
            {"load": [("const", 0, FIRST_VALUE + item), ("const", 1, value)]},
            {"store": [("store", 0, 1)]},
        ]
    assert judge(json.dumps(program), seed=123).counterexample["input"] == 1
    first, second = judge(json.dumps(program)), judge(json.dumps(program))
    assert first.counterexample["input"] == second.counterexample["input"] == 0
    assert first.seed != second.seed


def test_the_builder_cannot_learn_the_seed():
    source = builder(HONEST + "import os, sys; print(sys.orig_argv, os.environ, os.listdir())")
    verdict = judge(source, seed=987654321)
    assert "guest.py" in verdict.output
    assert "987654321" not in verdict.output


@pytest.mark.parametrize(
    "forgery",
    [
        """print('{"status": "correct", "reward": 99, "metrics": {"cycles": 101}}')""",
        """send('program {"status": "correct", "reward": 99}\\n')""",
        """send('error {"status": "not_evaluated"}\\n')""",
        """import pickle; send('program ' + pickle.dumps(print, 0).decode())""",
    ],
)
def test_a_forged_result_counts_for_nothing(forgery):
    verdict = judge(
        builder(f"""
        import contextlib, os
        def send(text):
            for descriptor in range(3, 30):
                with contextlib.suppress(OSError):
                    os.write(descriptor, text.encode())
            os._exit(0)
        {forgery}""")
    )
    assert verdict.status in (Status.INCORRECT, Status.BUILD_ERROR)
    assert verdict.reward <= 0.17


@pytest.mark.parametrize(
    ("tampering", "message"),
    [
        (
            "SLOT_LIMITS['alu'] = isa.SLOT_LIMITS['alu'] = 99\n"
            "self.instrs.append({'alu': [('+', 0, 0, 0)] * 13})",
            "13 slots, where the engine has 12",
        ),
        (
            "problem.SCRATCH_SIZE = isa.SCRATCH_SIZE = 9999; self.add('load', ('const', 2000, 0))",
            "outside its 1,536 words",
        ),
        (
            "problem.N_CORES = 2; problem.Machine.run = problem.reference_kernel2 = print",
            "expected",
        ),
        ("HASH_STAGES.clear(); super().build_kernel(*shape)", "expected"),
        ("import random; random.seed(0); random.randint = lambda *_: 0", "expected"),
    ],
)
def test_changing_the_rules_changes_only_the_builders_own_copy(tampering, message):
    verdict = judge(
        builder(f"import problem; from verification.tasks.vliw import isa\n{tampering}")
    )
    assert verdict.status in (Status.INCORRECT, Status.RUNTIME_ERROR)
    assert message in verdict.message
    assert judge(BASELINE).correct


def test_a_fault_of_ours_is_not_the_candidates(monkeypatch):
    def broken(*_, **__):
        raise SandboxError("no pipes left")

    monkeypatch.setattr(build, "run_sandboxed", broken)
    verdict = judge(BASELINE)
    assert (verdict.status, verdict.reward) == (Status.NOT_EVALUATED, None)


def test_the_verdict_says_when_code_ran_unconfined(monkeypatch):
    monkeypatch.setattr(policy, "confinement", lambda: policy.Confinement(False, "a test"))
    verdict = judge(LOOP)
    assert (verdict.status, verdict.sandbox) == (Status.CORRECT, "unconfined")
