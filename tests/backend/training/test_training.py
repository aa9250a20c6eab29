"""Real training, through the real commands, on a model small enough for a test."""

import json
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from benchmarks.gpu_check.training import check_training
from benchmarks.product import KERNELFORGE
from storage.records import JobState
from tests import small_model
from tests.backend.training.stand_in_hub import REPO
from tests.helpers import LOOP, eventually, skip_to_interrupted
from tests.tiny_model import make_untrained_model

pytestmark = pytest.mark.slow

SMALL = "--shape", "3,16,6"
EXAMPLE = Path(__file__).parents[3] / "examples/own_training.py"
OWN_REWARD = """
def length(completions, **_): return [len(each[-1]["content"]) / 100 for each in completions]
both, held = [reward, length], prompts.select([0])
"""


@pytest.fixture
def flags(tiny_model):
    quick = "--warm-steps", 2, "--eval-samples", 4, "--generations", 4, "--learning-rate", 0.002
    return [
        *map(str, ("train", "vliw", "--model", tiny_model, "--seed", 1, "--json", *SMALL, *quick))
    ]


@pytest.fixture
def train(kernelforge, flags):
    def run(*more):
        ran = kernelforge(*flags, *more)
        assert ran.returncode == 0, ran.stderr
        return json.loads(ran.stdout)

    return run


def adapter(folder):
    from safetensors.numpy import load_file

    return {
        name: each.tolist()
        for name, each in load_file(Path(folder, "adapter_model.safetensors")).items()
    }


def grpo_steps(store, name="vliw-plan"):
    runs = store.runs.newest(1, name=name)
    return [each for run in runs for each in store.runs.steps(run.id) if each.stage == "grpo"]


def test_chunks_on_two_machines_end_at_the_weights_of_one_long_run(
    train, kernelforge, store, hub_server, monkeypatch, tmp_path, flags
):
    whole = train("--name", "whole", "--chunk-steps", 2, "--max-steps", 4, "--auto-continue")
    first = train("--chunk-steps", 2, "--hub-repo", REPO)
    assert (whole["step"], first["step"], first["final"]["verdict"]["status"]) == (4, 2, "correct")
    assert [each["step"] for each in whole["assessments"]] == [0, 4]
    assert whole["card"]["trainable_parameters"] == 2 * 4 * 2 * 64 * 16
    assert {"loss", "kl", "entropy", "length", "tokens_per_second", "random_best"} <= set(
        grpo_steps(store)[1].metrics
    )
    assert [each.number for each in store.runs.steps(1) if each.stage == "final"] == [0, 1, 2, 3, 4]

    refused = kernelforge(*flags, "--model", "another/model")
    assert refused.returncode == 2
    assert "not another/model; give another --name" in refused.stderr

    assert "is for vliw at 3,16,6" in kernelforge(*flags, "--shape", "3,8,6").stderr

    monkeypatch.setenv("KERNELFORGE_HOME", str(tmp_path / "another machine"))
    second = train("--chunk-steps", 2, "--hub-repo", REPO)
    assert adapter(first["adapter"]) != adapter(second["adapter"]) == adapter(whole["adapter"])
    assert json.loads(hub_server.files["vliw-plan/checkpoint.json"])["step"] == 4
    third = train("--chunk-steps", 2, "--learning-rate", 0.05, "--eval-samples", 0)
    history = json.loads(Path(third["adapter"], "trainer_state.json").read_text())["log_history"]
    assert [history[at]["learning_rate"] for at in (0, -1)] == [0.002, 0.05]


def test_killed_at_step_2_it_resumes_with_no_step_missing_or_doubled_and_a_stop_saves(
    kernelforge, flags, store
):
    command = [KERNELFORGE, *flags, "--chunk-steps", "50", "--max-steps", "9000", "--auto-continue"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        eventually(lambda: len(grpo_steps(store)) >= 2, 240)
        process.send_signal(signal.SIGKILL)
    lost = grpo_steps(store)
    skip_to_interrupted(store, 1)

    with subprocess.Popen([KERNELFORGE, "jobs", "resume", "1"], stdout=subprocess.DEVNULL):
        eventually(lambda: len(grpo_steps(store)) > len(lost) + 1, 240)
        store.jobs.stop(1)
    steps = grpo_steps(store)
    assert store.jobs.get(1).state is JobState.STOPPED
    assert [each.number for each in steps] == list(range(1, len(steps) + 1))
    assert [each.metrics["reward"] for each in steps[:2]] == [
        each.metrics["reward"] for each in lost[:2]
    ]
    assert (store.home / f"runs/vliw-plan/step-{len(steps):07}/optimizer.pt").exists()
    digests = Counter(each.digest for each in store.results.candidates_of(1))
    assert max(digests.values()) == 1


@pytest.mark.parametrize(
    ("limit", "ending"),
    [(("--target-cycles", 4000), "4,000 cycles is reached"), (("--minutes", 0.001), "time is up")],
)
def test_it_ends_early(train, limit, ending):
    summary = train("--auto-continue", "--warm-start", "off", "--eval-samples", 0, *limit)
    assert summary["step"] < 10
    assert summary["message"].endswith(ending)


def test_a_model_is_warmed_on_a_data_set_and_trained_to_write_code(
    kernelforge, store, tmp_path, tiny_model
):
    (tmp_path / "mine.py").write_text(LOOP)
    for _ in range(2):
        kernelforge("eval", "vliw", "mine.py", *SMALL)
    assert kernelforge("dataset", "vliw", "--count", 15, *SMALL).returncode == 0
    rows = [json.loads(line) for line in (tmp_path / "vliw.jsonl").read_text().splitlines()]
    assert len({row["messages"][1]["content"] for row in rows}) == len(rows) == 15
    assert all(row["verdict"]["status"] == "correct" for row in rows)
    levels = Counter(row["level"] for row in rows)
    assert (len(levels), levels["scalar"], max(levels.values()) <= 4) == (8, 1, True)
    assert [row["source"] for row in rows if row["action"] == "code"] == ["history", "level"]

    (tmp_path / "short.jsonl").write_text(json.dumps({"messages": rows[0]["messages"]}))
    brief = "--warm-steps", 1, "--max-steps", 1, "--generations", 2, "--max-tokens", 8, *SMALL
    code = "--action", "code", "--model", tiny_model, "--warm-start", "short.jsonl"
    ran = kernelforge("train", "vliw", *code, *brief)
    assert ran.returncode == 0, ran.stderr
    assert [each.stage for each in store.runs.steps(1)] == ["warm_start", "grpo", "final"]


def test_a_real_model_takes_a_step(kernelforge, uses_models):
    brief = "--warm-start", "off", "--max-steps", 1, "--generations", 2, "--max-tokens", 8, *SMALL
    model = "--model", small_model.download(), "--eval-samples", 0
    ran = kernelforge("train", "vliw", *model, *brief, "--json")
    summary = json.loads(ran.stdout)
    assert (summary["step"], summary["card"]["context_length"]) == (1, 8192), ran.stderr
    assert summary["card"]["parameters"] - summary["card"]["trainable_parameters"] == 134_515_008


def test_a_wcc_data_set_holds_the_levels(kernelforge, tmp_path, warm_home):
    brief = "--level", 2, "--epsilon", 0.2, "--graph-size", 1000
    assert kernelforge("dataset", "wcc", "--count", 3, "--out", "d.jsonl", *brief).returncode == 0
    rows = [json.loads(line) for line in (tmp_path / "d.jsonl").read_text().splitlines()]
    assert {row["level"] for row in rows} == {"baseline", "ecl_cc"}
    assert all(row["messages"][1]["content"].startswith("```cuda\n// Level") for row in rows)


def test_a_script_of_ones_own_fills_the_dashboard(tiny_model, tmp_path, store):
    assert len(EXAMPLE.read_text().splitlines()) <= 20
    subprocess.run([sys.executable, EXAMPLE, tiny_model, "2"], cwd=tmp_path, check=True)
    steps = grpo_steps(store, "script-1")
    assert [(each.number, each.metrics["episodes"]) for each in steps] == [(1, 8), (2, 8)]
    assert "correct" in {each["status"] for each in store.runs.completions(1, "grpo", 2)}
    assert store.jobs.get(1).state is JobState.FINISHED


def test_a_scripts_own_rewards_and_evaluations_give_trls_figures(tiny_model, tmp_path, store):
    evaluating = 'eval_strategy="steps", eval_steps=1, reward_weights=[1, 0.5], logging_steps=1'
    script = EXAMPLE.read_text().replace("logging_steps=1", evaluating)
    script = script.replace("model, reward, args, prompts,", "model, both, args, prompts, held,")
    script = script.replace("trainer = ", f"{OWN_REWARD}\ntrainer = ")
    script += "import json; json.dump(trainer.state.log_history, open('logs.json', 'w'))"
    (tmp_path / "own_training.py").write_text(script)
    subprocess.run(
        [sys.executable, tmp_path / "own_training.py", tiny_model, "2"], cwd=tmp_path, check=True
    )
    logs = json.loads((tmp_path / "logs.json").read_text())
    theirs = [(x["reward"], x["rewards/length/mean"], 8) for x in logs if "reward" in x]
    ours = (each.metrics for each in grpo_steps(store, "script-1"))
    assert [(x["reward"], x["reward/length"], x["episodes"]) for x in ours] == theirs
    assert len(store.runs.completions(1, "assessment", 2)) == 8


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("wcc", "--action", "plan"), "use --action code"),
        (("wcc", "--warm-start"), "run `kernelforge dataset wcc`"),
        (("vliw", "--warm-start", "bad.jsonl"), "bad.jsonl, line 1"),
        (("vliw", "--name", "../up"), "a run's name"),
        (("vliw", "--preset", "gpu"), "needs an NVIDIA GPU"),
    ],
)
def test_bad_input_is_refused_before_any_model_loads(
    kernelforge, tmp_path, store, arguments, words
):
    (tmp_path / "bad.jsonl").write_text("prompt,answer\n")
    ran = kernelforge("train", *arguments)
    assert (ran.returncode, ran.stderr.count("\n"), store.jobs.newest(1)) == (2, 1, [])
    assert words in ran.stderr


def test_the_hardware_check_runs_the_gpu_presets_settings():
    assert check_training(on_gpu=False).endswith("GRPO saves and resumes, to step 2")


def test_min_p_keeps_unlikely_tokens_out_of_samples(tmp_path):
    """An untrained model finds every token about as likely."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from backend.training.policy import generate

    folder, prompts = make_untrained_model(tmp_path), ["Write a plan."] * 8
    policy = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    assert len(set(generate(*policy, prompts, 9))) > 1
    assert generate(*policy, prompts, 9, min_p=1) == generate(*policy, prompts, 9, greedy=True)
