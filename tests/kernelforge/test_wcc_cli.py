"""The commands and the Python API, on the `wcc` task."""

import gzip
import json
from pathlib import Path

import pytest

import kernelforge as api
from backend.runtime.records import SAMPLES_PASSED
from tests.verification.tasks.wcc.sources import HONEST, KERNELS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_home")]

BRIEF = "--epsilon", 0.2, "--graph-size", 1000
KERNEL = KERNELS / "cas_union_find.cu"


def test_a_users_graph_is_checked_counted_and_kept(kernelforge, tmp_path, store):
    graph = tmp_path / "roads.csv.gz"
    graph.write_bytes(gzip.compress(b"from,to,km\r\n10,20,1.5\r\n20,900,2\r\n7,8,1\r\n"))
    ran = kernelforge("eval", "wcc", KERNEL, "--graph", graph.name, "--json", *BRIEF)
    verdict = json.loads(ran.stdout)
    assert (ran.returncode, verdict["device"], verdict["reward"]) == (0, "emulator", 1)
    assert (verdict["metrics"]["vertices"], verdict["metrics"]["components"]) == (5, 2)
    assert verdict["metrics"]["families"][-1]["family"] == "Your graph"
    assert Path(store.jobs.get(1).settings["graph"]).is_relative_to(store.home)
    assert store.journal.latest_metrics(1) == {SAMPLES_PASSED: 21}


def test_a_verdict_can_be_replayed_from_its_json(kernelforge, tmp_path):
    failed = kernelforge("eval", "wcc", KERNELS / "lost_update.cu", "--json", *BRIEF)
    (tmp_path / "verdict.json").write_text(failed.stdout, "utf-16")  # As PowerShell's > writes it.
    again = kernelforge("eval", "wcc", KERNELS / "lost_update.cu", "--replay", "verdict.json")
    assert (failed.returncode, again.returncode) == (1, 1)
    assert "the replay of verdict.json" in again.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("eval", "wcc", KERNEL, "--graph", "bad.txt"), "bad.txt, line 3"),
        (("eval", "wcc", KERNEL, "--graph", "absent.mtx"), "absent.mtx"),
        (("eval", "wcc", KERNEL, "--replay", "bad.txt"), "bad.txt, line 1"),
        (("eval", "wcc", KERNEL, "--graph-size", "999"), "graph size must be at least 1,000"),
        (("eval", "wcc", KERNEL, "--device", "tpu"), "one of auto, gpu, emulator"),
        (("eval", "vliw", KERNEL, "--graph", "bad.txt"), "there is no option 'graph'"),
        (("optimize", "wcc", "--from", "bad.cu"), "bad.cu, line 1: list up to"),
        (("optimize", "wcc", "--out", "best.py"), "--out must end in .cu or .ptx"),
    ],
)
def test_bad_input_is_one_line_and_no_job(kernelforge, tmp_path, store, arguments, words):
    (tmp_path / "bad.txt").write_text("0 1\n1 2\n2 x\n")
    (tmp_path / "bad.cu").write_text("int n = 2; // tunable: lots\n")
    ran = kernelforge(*arguments)
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert words in ran.stderr
    assert store.jobs.newest(1) == []


def test_the_search_tunes_a_users_constants(kernelforge, tmp_path, store):
    source = HONEST.replace("(n + 255) / 256;", "(n + 255) / 256 + SPARE;")
    (tmp_path / "mine.cu").write_text("const int SPARE = 900;  // tunable: 0\n" + source)
    arguments = "--from", "mine.cu", "--seconds", 250, "--out", "best.cu", "--json"
    ran = kernelforge("optimize", "wcc", *arguments, *BRIEF)
    assert json.loads(ran.stdout)["best"]["status"] == "correct"
    assert (tmp_path / "best.cu").read_text() == "const int SPARE = 0;  // tunable: 0\n" + source
    given, tuned = sorted(store.results.of_job(1), key=lambda each: each.candidate_id)
    assert tuned.parent_id == given.candidate_id


def test_a_search_with_no_compiler_says_so(kernelforge, monkeypatch):
    monkeypatch.setenv("KERNELFORGE_NVCC", "/no/nvcc")
    ran = kernelforge("optimize", "wcc", "--level", "baseline")
    assert ran.returncode == 3
    assert "there is no nvcc" in ran.stdout


def test_baselines_measure_what_runs_and_say_why_the_rest_does_not(kernelforge):
    report = json.loads(kernelforge("baselines", "--graph-type", "grid", "--json").stdout)
    rows = {row["name"]: row for row in report["baselines"]}
    assert (report["vertices"], report["edges"], report["components"]) == (10_000, 19_800, 1)
    assert rows["SciPy"]["microseconds"]["median"] > 0 < rows["NetworkX"]["microseconds"]["low"]
    assert (rows["ECL-CC"]["microseconds"], rows["ECL-CC"]["reason"]) == (None, "it needs a GPU")
    assert "not run: it needs a GPU" in kernelforge("baselines", "--graph-size", 1000).stdout


def test_the_api_takes_a_path_or_text_and_refuses_a_bad_graph(tmp_path):
    for candidate in (str(KERNEL), HONEST):
        assert api.evaluate("wcc", candidate, epsilon=0.2, graph_size=1000).correct
    with pytest.raises(ValueError, match=r"absent\.mtx"):
        api.evaluate("wcc", HONEST, graph=tmp_path / "absent.mtx")
