"""The command line's contract, through the real command."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.product import KERNELFORGE
from storage.records import JobState
from tests.helpers import BASELINE, LOOP, eventually

SMALL = ("--shape", "3,13,6")
ROOT = Path(__file__).parents[2]


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


@pytest.mark.slow
def test_eval_prints_one_json_object_and_records_the_candidate_whole(kernelforge, tmp_path, store):
    (tmp_path / "base.py").write_text(BASELINE)
    (tmp_path / "perf_takehome.py").write_text("from base import KernelBuilder\nprint('hello')\n")
    done = kernelforge("eval", "vliw", "perf_takehome.py", "--json", "--seed", 5, "--epsilon", 0.05)
    verdict = strict_json(done.stdout)
    assert done.returncode == 0
    assert verdict["metrics"]["cycles"] == 147_734
    assert verdict["pac"] == {"samples": 90, "epsilon": 0.05, "delta": 0.01}
    assert [verdict[key] for key in ("status", "device", "seed", "counterexample")] == [
        "correct",
        "simulator",
        5,
        None,
    ]
    (stored,) = store.results.candidates_of(verdict["job"])
    assert set(stored.files) == {"perf_takehome.py", "base.py"}


def test_a_wrong_candidate_exits_with_1(kernelforge, tmp_path):
    (tmp_path / "empty.json").write_text("[]")
    done = kernelforge("eval", "vliw", "empty.json", *SMALL)
    assert done.returncode == 1
    assert done.stdout.startswith("incorrect: seed ")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("eval vliw missing.py --json", "cannot read missing.py"),
        ("eval vliw .", "has no .json or .py file"),
        ("eval vliw", "Missing argument"),
        ("eval sorting k.py", "no task 'sorting'; choose from: vliw"),
        ("eval vliw k.py --shape 1,2", "height,batch,rounds"),
        ("eval vliw k.py --seed 1.5", "whole number"),
        ("eval vliw k.py --frobnicate", "No such option"),
        ("optimize vliw --seconds 0", "seconds must be above 0"),
        ("optimize vliw --proposer luck", "no proposer 'luck'"),
        ("optimize vliw --out best.txt", "must end in .json or .py"),
        ("optimize vliw --out nowhere/best.json", "folder that you can write to"),
        ("optimize vliw --from missing.py", "cannot read"),
        ("jobs show 99999999999999999999", "there is no job"),
        ("--port 99999", "--port"),
    ],
)
def test_bad_input_is_one_line_and_exit_code_2(kernelforge, arguments, complaint):
    done = kernelforge(*arguments.split())
    assert (done.returncode, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    assert complaint in line


@pytest.mark.slow
@pytest.mark.parametrize("out", ["best.json", "perf_takehome.py"])
def test_what_optimize_writes_evaluates_to_what_it_announced(kernelforge, out):
    done = kernelforge("optimize", "vliw", *SMALL, "--seconds", 4, "--out", out, "--json")
    best = strict_json(done.stdout)["best"]
    assert (done.returncode, best["status"], best["pac"]["samples"]) == (0, "correct", 459)
    again = strict_json(kernelforge("eval", "vliw", out, *SMALL, "--json").stdout)
    assert again["metrics"] == best["metrics"]


@pytest.mark.slow
def test_the_search_beats_the_target_and_ctrl_c_keeps_its_best(store, tmp_path):
    command = [KERNELFORGE, "optimize", "vliw", "--seconds", "600", "--json", "--out", "best.json"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as search:
        try:
            eventually(
                lambda: (best := store.results.best_of_job(1)) and best.objective < 1363, 300
            )
            eventually(lambda: any(each.objective > 147_000 for each in store.results.of_job(1)))
        finally:
            search.send_signal(signal.SIGINT)
        summary = strict_json(search.stdout.read())
    assert summary["state"] == "stopped"
    assert (
        len(json.loads((tmp_path / "best.json").read_text()))
        == summary["best"]["metrics"]["cycles"]
        < 1363
    )
    (slowest,) = [result for result in store.results.of_job(1) if result.objective > 147_000]
    plan = json.loads(store.results.candidate(slowest.candidate_id).files["plan.json"])
    assert slowest.parent_id is None
    assert not any(value is True for value in plan.values())


@pytest.mark.slow
def test_optimize_records_the_candidate_that_it_starts_from(kernelforge, tmp_path, store):
    (tmp_path / "mine.py").write_text(LOOP)
    assert (
        kernelforge("optimize", "vliw", *SMALL, "--seconds", 0.1, "--from", "mine.py").returncode
        == 0
    )
    (mine,) = [result for result in store.results.of_job(1) if result.proposer == "person"]
    assert store.results.best_of_job(1).objective <= mine.objective


@pytest.mark.slow
def test_jobs_can_be_listed_stopped_and_resumed_with_no_worker(kernelforge, store):
    job = store.jobs.enqueue("optimize", "vliw", {"shape": "2,5,7", "seconds": 0.1})
    assert strict_json(kernelforge("jobs", "stop", job.id, "--json").stdout)["state"] == "stopped"
    assert "stopped" in kernelforge("jobs").stdout
    assert kernelforge("jobs", "resume", job.id).returncode == 0
    assert store.jobs.get(job.id).state is JobState.FINISHED
    shown = strict_json(kernelforge("jobs", "--json", "show", job.id).stdout)
    assert shown["best"]["metrics"]["cycles"] == shown["metrics"]["best_cycles"]
    assert [each["id"] for each in strict_json(kernelforge("jobs", "list", "--json").stdout)] == [
        job.id
    ]


def test_doctor_reports_each_part(kernelforge):
    done = kernelforge("doctor")
    assert done.returncode == 0
    assert all(part in done.stdout for part in ("Python", "Store", "Sandbox", "kernelforge worker"))


def test_help_loads_nothing_heavy(tmp_path):
    loaded = python(
        "-c", "import sys, kernelforge.cli; print(*sys.modules)", cwd=tmp_path
    ).stdout.split()
    assert "typer" in loaded
    assert not {"numpy", "numba", "sqlalchemy", "streamlit", "optuna", "pydantic"} & set(loaded)


@pytest.mark.slow
@pytest.mark.cold_start
def test_the_users_own_modules_are_never_taken_for_ours(kernelforge, tmp_path):
    (tmp_path / "backend").mkdir()
    for name in ("storage.py", "verification.py", "backend/__init__.py"):
        (tmp_path / name).write_text("raise SystemExit('the user\\'s file ran')")
    (tmp_path / "plan.json").write_text("{}")
    assert kernelforge("eval", "vliw", "plan.json", *SMALL).returncode == 0
    assert (
        python("-m", "kernelforge", "eval", "vliw", "plan.json", *SMALL, cwd=tmp_path).returncode
        == 0
    )
    assert (
        "hides KernelForge's own 'backend' package"
        in python("-c", "import kernelforge", cwd=tmp_path).stderr
    )


def test_the_python_api(tmp_path):
    import kernelforge
    from kernelforge.problem import Machine

    (tmp_path / "mine.py").write_text(LOOP)
    verdicts = [
        kernelforge.evaluate("vliw", each, shape="2,5,7")
        for each in (LOOP, tmp_path / "mine.py", str(tmp_path / "mine.py"))
    ]
    assert all(isinstance(verdict, kernelforge.Verdict) and verdict.correct for verdict in verdicts)
    assert kernelforge.problem.Machine is Machine
    with pytest.raises(ValueError, match="no option 'shap'"):
        kernelforge.evaluate("vliw", LOOP, shap="2,5,7")


def test_the_example_runs(tmp_path):
    done = python(ROOT / "examples" / "evaluate_plans.py", cwd=tmp_path)
    assert done.stdout.count(" correct, ") == 5
