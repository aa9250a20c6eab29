"""Whole evaluations on the emulator."""

import json
import re

import pytest

from tests.verification.tasks.wcc.sources import (
    EMPTY,
    HONEST,
    KERNELS,
    LOST_UPDATE,
    START,
    with_code,
)
from verification.core.verdict import Status
from verification.cuda.toolchain import wheel_compilers
from verification.tasks.wcc import checker
from verification.tasks.wcc.case import Case
from verification.tasks.wcc.levels import LEVELS, preset

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("path", sorted(KERNELS.glob("*.cu")), ids=lambda path: path.stem)
def test_each_kernel_gets_the_verdict_on_its_first_line(judge, path):
    source = path.read_text()
    claim = source.splitlines()[0].partition(";")[0].partition(".")[0]
    verdict = judge(source, name=path.name, default=True)
    assert verdict.status in re.findall(r"\w+", claim), verdict.message
    assert verdict.reward == (1 if verdict.correct else -1)
    if path.stem == "out_of_bounds":
        assert verdict.message.startswith("out_of_bounds.cu, line 6: in init, ")
        assert "writes 4 bytes out of bounds" in verdict.message
    if path.stem == "private_flag" and verdict.status is Status.RUNTIME_ERROR:
        assert "deadlock" in verdict.message


@pytest.mark.parametrize(
    ("level", "instructions"),
    [
        ("baseline", []),
        ("ecl_cc", ["atom.global.cas"]),
        ("clustered", [".explicitcluster", "mapa", "barrier.cluster"]),
        ("tma", ["cp.async.bulk", "mbarrier.try_wait"]),
        ("full_h100", ["cp.async.bulk", "%envreg"]),
    ],
)
def test_every_level_is_correct_and_uses_what_its_name_says(judge, level, instructions):
    kept = {}
    verdict = judge(preset(level).text, epsilon=0.01, keep=kept.__setitem__)
    assert (verdict.status, verdict.reward) == (Status.CORRECT, 1), verdict.message
    assert (verdict.device, verdict.pac.samples, level in LEVELS) == ("emulator", 459, True)
    assert all(each.encode() in kept["kernels.ptx"] for each in instructions)
    assert verdict.metrics["counts_checked_by"] == "replay"
    assert verdict.metrics["registers"] > 0 < verdict.metrics["modelled_cost"]
    assert not [name for name in verdict.metrics if re.search("speedup|second|time", name)]


@pytest.mark.parametrize("seed", range(2))
def test_a_lost_update_is_caught_and_shrunk(judge, seed):
    verdict = judge(LOST_UPDATE, seed, default=True)
    found = verdict.counterexample
    assert verdict.status is Status.INCORRECT
    assert found["vertices"] <= 12
    u, v = found["offending_edge"]
    assert [u, v] in found["edges"]
    assert found["labels"][u] != found["labels"][v]
    assert found["schedule"] != "one by one"
    assert [[x["line"] for x in race["places"]] for race in found["races"]].count([10, 20]) == 1
    assert ("lines 10 and 20" in verdict.message, verdict.metrics["races"]) == (
        True,
        found["races"],
    )


def test_a_race_that_does_no_harm_is_listed_and_changes_no_verdict(judge):
    assert judge(HONEST).metrics["races"] == []
    racy = HONEST.replace("parent[v] = v;", "parent[v] = v, flag = v;")
    verdict = judge("__device__ int flag; " + racy)
    (race,) = verdict.metrics["races"]
    assert (verdict.correct, race["places"]) == (True, [{"file": "kernel.cu", "line": 6}] * 2)


def test_a_failure_replays_exactly_and_a_mended_kernel_passes_it(judge, tmp_path):
    kept, path = {}, tmp_path / "counterexample.json"
    first = judge(LOST_UPDATE, keep=kept.__setitem__)
    assert judge(LOST_UPDATE, first.seed).counterexample == first.counterexample
    path.write_bytes(kept["counterexample.json"])
    again = judge(LOST_UPDATE, replay=path)
    assert again.counterexample["labels"] == first.counterexample["labels"]
    assert [row["family"] for row in again.metrics["families"]] == ["Replayed"]
    path.write_text(json.dumps(first.to_dict()))
    assert judge(HONEST, replay=path).correct


def test_an_empty_kernel_is_incorrect(judge):
    verdict = judge(EMPTY)
    assert (verdict.status, verdict.reward) == (Status.INCORRECT, -1)
    assert verdict.message.startswith("it wrote no label")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (EMPTY.replace('extern "C" ', ""), 'must define extern "C" void wcc_kernel'),
        ("void absent();\n" + EMPTY.replace("{}", "{ absent(); }"), "undefined symbol: _Z6absentv"),
    ],
)
def test_what_cannot_be_called_is_a_build_error(judge, source, message):
    verdict = judge(source)
    assert (verdict.status, verdict.reward) == (Status.BUILD_ERROR, -1)
    assert message in verdict.message


def test_the_host_may_renumber_labels_and_kernels_may_print(judge):
    source = "#include <cstdio>\n" + with_code(
        "for (int v = 0; v < n; v++) labels[v] = -7 * labels[v] - 1;"
    )
    verdict = judge(source.replace("parent[v] = v;", 'parent[v] = v, v || printf("n=%d\\n", n);'))
    assert verdict.correct, verdict.message
    assert "n=1000\n" in verdict.output


@pytest.mark.parametrize("is_stale", ["last", "last == n"])
def test_state_left_from_an_earlier_call_shows(judge, is_stale):
    verdict = judge(with_code(f"static int last; if ({is_stale}) return; last = n;", before=START))
    assert verdict.status is Status.INCORRECT
    assert "a second call" in verdict.message
    assert verdict.counterexample["called_before"]["vertices"] in (20, 24, 300)


def test_past_the_budget_a_large_graph_is_unchecked_and_a_small_one_a_timeout(judge, monkeypatch):
    def limit(over):
        budget = property(lambda case: 50_000 if case.graph.vertices > over else 10**9)
        monkeypatch.setattr(Case, "instruction_budget", budget)

    limit(6000)
    verdict = judge(HONEST, graph_size=7000)
    assert verdict.correct
    assert len(verdict.metrics["unchecked"]) == 6
    assert "Unchecked" in verdict.message
    assert "modelled_cost" not in verdict.metrics
    limit(1000)
    verdict = judge(HONEST)
    assert (verdict.status, verdict.reward) == (Status.TIMEOUT, -1)
    assert "still running after 50,000 instructions" in verdict.message


def test_the_sample_as_a_whole_has_a_budget(judge, monkeypatch):
    monkeypatch.setattr(checker, "_SAMPLE_BUDGET_SHARE", 0)
    monkeypatch.setattr(checker, "_LEAST_SAMPLE_BUDGET", 1000)
    assert judge(HONEST).status is Status.TIMEOUT


def test_thrust_runs(judge):
    source = "#include <thrust/device_ptr.h>\n#include <thrust/sequence.h>\n" + HONEST.replace(
        "init<<<blocks, 256>>>(parent, n);",
        "thrust::sequence(thrust::device_ptr<int>(parent), thrust::device_ptr<int>(parent + n));",
    )
    verdict = judge(source)
    assert verdict.correct, verdict.message


def test_the_compiler_from_nvidias_wheels_works(judge, monkeypatch):
    monkeypatch.setenv("KERNELFORGE_NVCC", str(wheel_compilers()[0]))
    verdict = judge("// Not from the cache.\n" + HONEST)
    assert verdict.correct, verdict.message
