"""A problem file as the task of each command."""

import json
import signal
import subprocess

import pytest

import kernelforge as library
from benchmarks.product import KERNELFORGE
from tests.helpers import eventually
from tests.scripted_endpoint import fenced
from tests.verification.tasks.operators.sources import CPP, CUDA, LINEAR, RELU, TRITON, candidate
from verification.tasks.operators.task import OperatorTask

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_home")]

BRIEF = "--epsilon", 0.7, "--verify-seconds", 0.01, "--time-seconds", 0.01, "--against", "eager"
RIGHT, WRONG = (candidate(CPP, f"return {each}(x)") for each in ("relu", "copy"))


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, text in {
        "problems/2_relu.py": RELU,
        "problems/10_linear.py": LINEAR,
        "problems/11_broken.py": "class (",
        "mine/2_relu.py": RIGHT,
        "triton_relu.py": candidate(TRITON, "return relu(x)"),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)


def test_eval_records_the_sizes_that_were_set(kernelforge, store):
    sizes = "--set", "ROWS=3", "--set", "COLUMNS=7"
    ran = kernelforge("eval", "problems/2_relu.py", "mine/2_relu.py", *sizes, *BRIEF, "--json")
    verdict = json.loads(ran.stdout)
    assert (ran.returncode, verdict["device"]) == (0, "cpu"), ran.stdout
    assert verdict["message"].startswith("At COLUMNS=7, ROWS=3: ")
    assert "TF32" not in verdict["message"]
    assert verdict["metrics"]["set"] == {"ROWS": "3", "COLUMNS": "7"}
    assert all(verdict["metrics"][name] is not None for name in OperatorTask.reported)
    assert store.results.fastest("operator", verdict["variant"], 1)[0].candidate_id == 1


def test_a_folder_gives_fast_p_and_its_plot(kernelforge, tmp_path):
    ran = kernelforge("eval", "problems", "mine", "--plot", "p.html", *BRIEF, "--json")
    report = json.loads(ran.stdout)
    assert [each["status"] for each in report["results"]] == ["correct", "missing", "missing"]
    assert (ran.returncode, report["fast_p"]["0"]) == (1, pytest.approx(1 / 3))
    assert "of 3 problems" in (tmp_path / "p.html").read_text()


def test_a_kernelbench_run_is_resumed_and_written_in_kernelbenchs_form(
    kernelforge, tmp_path, store
):
    for name, text in {
        "2_sample_0": candidate(CUDA, "return relu(x)"),
        "10_sample_0": "import time\ntime.sleep(1e6)\n",
        "11_sample_0": RIGHT,
    }.items():
        (tmp_path / f"mine/level_1_problem_{name}_kernel.py").write_text(text)
    (tmp_path / "mine/2_relu.py").unlink()
    command = [*map(str, ("eval", "problems", "mine", "--results", "out.json", *BRIEF))]
    with subprocess.Popen([KERNELFORGE, *command], cwd=tmp_path, stderr=subprocess.PIPE) as first:
        next(each for each in first.stderr if b"2_relu: correct" in each)
        first.send_signal(signal.SIGINT)
        assert b"goes on from here" in first.stderr.read()
    assert (first.returncode, (tmp_path / "out.json").exists()) == (130, False)
    eventually(lambda: not store.jobs.newest(9, active=True))

    jobs_before = len(store.jobs.newest(9))
    (tmp_path / "mine/level_1_problem_10_sample_0_kernel.py").write_text(WRONG)
    ran = kernelforge(*command)
    assert len(store.jobs.newest(9)) == jobs_before + 1
    assert "Not evaluated: 1 of them" in ran.stdout
    written = json.loads((tmp_path / "out.json").read_text())
    facts = {key: (x["sample_id"], x["compiled"], x["correctness"]) for key, x in written.items()}
    assert facts == {"2": (0, True, True), "10": (0, True, False)}


@pytest.mark.parametrize("language", ["cuda", "triton"])
def test_a_model_can_be_asked_for_gpu_code_with_no_gpu(tmp_path, language):
    brief = {"epsilon": 0.7, "verify_seconds": 0.01}
    reward = library.reward_function(
        str(tmp_path / "problems/2_relu.py"), language=language, **brief
    )
    assert f"use {language}" in reward.prompts[0].lower()
    right = candidate({"cuda": CUDA, "triton": TRITON}[language], "return relu(x)")
    assert reward(completions=[fenced(right)]) == [1]


def test_the_search_tunes_what_is_marked(kernelforge, tmp_path, store):
    marked = "FLOOR = 1  # tunable: 0, 1\n" + candidate(CPP, "return relu(x, floor=FLOOR)")
    (tmp_path / "marked.py").write_text(marked)
    flags = "--from", "marked.py", "--seconds", 200, "--out", "best.py", *BRIEF
    ran = kernelforge("optimize", "problems/2_relu.py", *flags)
    assert ran.returncode == 0, ran.stderr
    assert (tmp_path / "best.py").read_text().startswith("FLOOR = 0  #")
    assert sorted(each.status for each in store.results.of_job(1)) == ["correct", "incorrect"]


def test_a_search_that_could_time_nothing_is_refused(kernelforge):
    search = "optimize", "problems/2_relu.py", "--from", "triton_relu.py"
    untimed = kernelforge(*search, "--estimate-for", "none")
    assert (untimed.returncode, "needs times or estimates" in untimed.stderr) == (2, True)
    assert "no starter" in kernelforge("optimize", "problems/2_relu.py").stderr


def test_the_loop_works_through_a_folder(kernelforge, endpoint, tmp_path):
    def script(seen):
        if "self.fc" in seen.prompt:
            return "I cannot."
        return fenced(RIGHT if "with random signs" in seen.prompt else WRONG)

    endpoint.script = script
    flags = "--base-url", endpoint.url, "--samples", 1, "--max-attempts", 2, "--set", "ROWS=4"
    ran = kernelforge("loop", "--problem", "problems", *flags, *BRIEF, "--json")
    summary, folder = json.loads(ran.stdout), tmp_path / "results"
    relu, linear, broken = summary["results"]
    assert "ROWS, COLUMNS = 4, 500" in endpoint.seen[0].prompt
    assert (relu["best_code"], linear["status"]) == (RIGHT, "failed")
    assert "11_broken.py, line 1" in broken["error"]
    best = json.loads((folder / "2_relu/best_result.json").read_text())
    assert all(best[name] is not None for name in OperatorTask.reported)
    assert (summary["fast_p"]["0"], summary["not_evaluated"]) == (pytest.approx(1 / 3), 1)
    assert (folder / "fast_p.html").exists()


def test_a_stored_triton_candidate_and_its_problem_can_be_explored(kernelforge, tmp_path):
    kernelforge("eval", "problems/2_relu.py", "triton_relu.py", *BRIEF)
    for source, arch in (("1", "sm_90"), ("1", "gfx942"), ("problems/10_linear.py", "sm_80")):
        ran = kernelforge("explore", source, "--arch", arch, "--out", "out", "--json")
        assert ran.returncode == 0, ran.stderr
        assert json.loads(ran.stdout)["kernels"][0]["registers"] > 0
    assert "FMNMX" in (tmp_path / "out/triton_relu.sm_90.1_clamp.sass").read_text()
    assert "name its problem" in kernelforge("explore", "triton_relu.py").stderr


def test_a_problem_rewards_training(tmp_path):
    brief = {"epsilon": 0.7, "verify_seconds": 0.01, "time_seconds": 0.01, "against": "eager"}
    reward = library.reward_function(str(tmp_path / "problems/2_relu.py"), **brief)
    assert "torch.relu(x)" in reward.prompts[0]
    right, wrong, prose = reward(completions=[fenced(RIGHT), fenced(WRONG), "No."])
    assert (right >= 1, wrong, prose) == (True, -1, -1)


def test_a_problem_can_be_trained_on(kernelforge, tiny_model):
    flags = "--model", tiny_model, "--max-steps", 1, "--generations", 2, "--max-tokens", 8
    ran = kernelforge("train", "problems/2_relu.py", *flags, "--json")
    summary = json.loads(ran.stdout)
    assert (summary["run"], summary["step"]) == ("2_relu-code", 1), ran.stderr
