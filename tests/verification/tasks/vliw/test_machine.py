"""The simulator against results that the original one gave."""

import hashlib
import json
import random
import struct
from pathlib import Path

import numpy as np
import pytest

from verification.tasks.vliw import problem
from verification.tasks.vliw.check import expected_results
from verification.tasks.vliw.decode import decode
from verification.tasks.vliw.problem import CoreState, DebugInfo, Machine
from verification.tasks.vliw.shape import Shape
from verification.tasks.vliw.simulator import MachineFaultError, simulate

DATA = Path(__file__).parent / "data"
OPERATION_CASES = json.loads((DATA / "ops.json").read_text())["cases"]
WORKLOAD = json.loads((DATA / "workload.json").read_text())


def checksum(memory):
    return hashlib.sha256(struct.pack(f"<{len(memory)}I", *memory)).hexdigest()


def seeded_input(case):
    random.seed(case["seed"])
    tree = problem.Tree.generate(case["height"])
    return tree, problem.Input.generate(tree, case["batch"], case["rounds"])


def case_name(case):
    return case.get("name") or "{seed}-{height},{batch},{rounds}".format(**case)


@pytest.mark.parametrize("case", OPERATION_CASES, ids=case_name)
def test_operations_match_the_original(case):
    expected = case["expected"]
    machine = Machine(case["mem"], case["program"], DebugInfo({}))
    machine.value_trace.update(case.get("value_trace", {}))
    machine.enable_pause = case.get("enable_pause", False)
    machine.enable_debug = case.get("enable_debug", False)
    core, cycles_after_each_run = machine.cores[0], []

    if "error" in expected:
        with pytest.raises(Exception, match="bundle") as raised:
            machine.run()
        assert raised.value.__cause__.kind == expected["error"]
        assert raised.type.__name__ == expected["python_exception"]
    else:
        while core.state is not CoreState.STOPPED:
            machine.run()
            cycles_after_each_run.append(machine.cycle)
        assert machine.mem == expected["mem"]
        assert {str(at): word for at, word in enumerate(core.scratch) if word} == expected[
            "scratch"
        ]
        assert core.trace_buf == expected["trace"]
        assert cycles_after_each_run == expected.get("cycles_after_each_run", [machine.cycle])
    assert machine.cycle == expected["cycles"]


def test_a_batch_gives_what_each_input_gives_alone():
    """Covers the SIMD loops, and the fall-back when inputs take different jumps."""
    generator, compared = np.random.default_rng(0), 0
    for case in OPERATION_CASES:
        code = decode(case["program"])
        images = np.tile(np.array(case["mem"], np.uint32)[:, None], 37)
        images[:, 1::2] ^= generator.integers(0, 4, images[:, 1::2].shape, np.uint32)
        alone = {}
        for column in range(images.shape[1]):
            try:
                alone[column] = simulate(code, images[:, [column]], 5000)
            except MachineFaultError:
                continue
        if alone:
            final, usages = simulate(code, images[:, list(alone)], 5000)
            assert final.T.tolist() == [memory[:, 0].tolist() for memory, _ in alone.values()]
            assert usages == [usage for _, (usage,) in alone.values()]
            compared += 1
    assert compared > 130


def test_a_fault_in_a_batch_names_its_input():
    program = [{"load": [("load", 1, 0)]}, {"alu": [("//", 2, 1, 1)]}]
    with pytest.raises(
        MachineFaultError, match=r"bundle 1, alu slot 0 .*division by zero"
    ) as raised:
        simulate(decode(program), np.array([[5, 6, 0, 7]], np.uint32), 100)
    assert raised.value.column == 2


def test_a_loop_around_free_bundles_runs_out_of_cycles():
    program = [*[{}, {"debug": [("comment", "free")]}] * 100_000, {"flow": [("jump", 0)]}]
    with pytest.raises(MachineFaultError, match="stopped after 250,000 cycles"):
        simulate(decode(program), np.zeros((1, 1), np.uint32), 250_000)


def test_operands_of_any_size():
    huge = 10**40
    program = [
        {"load": [("const", 1, -huge), ("load_offset", huge + 2, huge, -huge)]},
        {"flow": [("add_imm", 3, 1, huge + 5)]},
        {"flow": [("jump", huge)]},
        {"alu": [("+", huge, 0, 0)]},
    ]
    machine = Machine([77], program, DebugInfo({}))
    machine.run()
    assert machine.cores[0].scratch[1:4] == [-huge % 2**32, 77, 5]
    assert machine.cycle == 3


def test_later_cores_see_earlier_stores_of_the_same_step():
    program = [
        {"flow": [("coreid", 1)], "load": [("const", 2, 9)]},
        {"store": [("store", 0, 2)], "load": [("load", 3, 0)]},
    ]
    machine = Machine([4], program, DebugInfo({}), n_cores=2)
    machine.run()
    assert [core.scratch[1:4] for core in machine.cores] == [[0, 9, 4], [1, 9, 9]]
    assert machine.cycle == 2


def test_trace_and_prints_change_no_result(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    program = [{"load": [("const", 5, 21)]}, {}, {"alu": [("+", 5, 5, 5)]}]
    machine = Machine([], program, DebugInfo({5: ("answer", 1)}), trace=True)
    machine.prints = True
    machine.run()
    assert (machine.cycle, machine.cores[0].scratch[5]) == (2, 42)
    spans = [each for each in json.loads(Path("trace.json").read_text()) if each["ph"] == "X"]
    assert [(each["ts"], each["name"]) for each in spans] == [
        (0, "const"),
        (0, "21"),
        (1, "+"),
        (1, "42"),
    ]
    assert "cycle 1, core 0, bundle 2" in capsys.readouterr().out


def test_hash_vectors():
    assert [[word, problem.myhash(word)] for word, _ in WORKLOAD["hash_vectors"]] == WORKLOAD[
        "hash_vectors"
    ]


@pytest.mark.parametrize("case", WORKLOAD["cases"], ids=case_name)
def test_the_three_references_match_the_original(case):
    tree, batch = seeded_input(case)
    image = problem.build_mem_image(tree, batch)
    assert checksum(image) == case["initial_sha256"]
    expected = [case["expected_indices"], case["expected_values"]]

    shape = Shape(case["height"], case["batch"], case["rounds"])
    in_bulk = expected_results(shape, np.array(image, np.uint32)[:, None])
    assert [result[:, 0].tolist() for result in in_bulk] == expected
    problem.reference_kernel(tree, batch)
    assert [batch.indices, batch.values] == expected
    *_, final = problem.reference_kernel2(image)
    assert checksum(final) == case["final_sha256"]


@pytest.mark.parametrize("case", WORKLOAD["cases"], ids=case_name)
def test_the_baseline_passes_the_development_test(case, baseline_builder):
    shape = Shape(case["height"], case["batch"], case["rounds"])
    builder = baseline_builder(shape)
    image, value_trace = problem.build_mem_image(*seeded_input(case)), {}
    machine = Machine(image, builder.instrs, builder.debug_info(), value_trace=value_trace)
    for reference in problem.reference_kernel2(image, value_trace):
        machine.run()
        assert machine.mem == reference
    assert checksum(machine.mem) == case["final_sha256"]
    assert machine.cycle == case["baseline_cycles"] == shape.baseline_cycles
    assert len(builder.instrs) == case["baseline_bundles"]
    assert builder.scratch_ptr == case["baseline_scratch_words"]


def test_the_starter_can_test_itself(starter):
    assert starter["do_kernel_test"](3, 6, 16) == 3496
