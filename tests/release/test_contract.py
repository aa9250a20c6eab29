"""The release's commands, flags, exit codes, JSON keys, Python names and variables still hold."""

import json
import pkgutil
import re
import subprocess
from pathlib import Path

import pytest

import kernelforge
from tests.release import facts
from tests.release.released import COMMAND, CONTRACT, JOBS, ROOT, broken, rows, run
from verification import pac_verify

SMALL = {"shape": "3,16,6", "epsilon": 0.2}
PACKAGES = ("kernelforge", "dashboard", "backend", "verification", "storage")


@pytest.mark.parametrize("command", CONTRACT["commands"])
def test_a_command_keeps_its_arguments_flags_and_defaults(command):
    ran = run(*command.split()[1:], "--help")
    found = list(facts.of_help(ran.out))
    assert (ran.code, broken("commands", command, found)) == (0, [])
    assert {each for each in found if "required" in each} <= set(CONTRACT["commands"][command])


@pytest.mark.slow
@pytest.mark.parametrize("command", CONTRACT["answers"])
def test_a_command_keeps_its_exit_code_and_its_json(command):
    ran = run(*command.split(), "--json")
    found = f"exit code {ran.code}", *facts.of_json(json.loads(ran.out))
    assert broken("answers", command, found) == [], ran.errors


@pytest.mark.slow
def test_a_counterexample_that_the_release_found_is_replayed():
    Path("found.json").write_text(rows("verdicts", JOBS["incorrect wcc"])[0]["data"])
    ran = run("eval", "wcc", "racy.cu", "--replay", "found.json", "--graph-size", 1000, "--json")
    verdict = json.loads(ran.out)
    assert (ran.code, verdict["status"]) == (1, "incorrect")
    assert broken("json", "wcc, incorrect", facts.of_json(verdict)) == []


@pytest.mark.slow
def test_what_cannot_be_judged_exits_with_3(monkeypatch):
    monkeypatch.setenv("KERNELFORGE_NVCC", "/no/nvcc")
    command = [COMMAND, "eval", "wcc", "union_find.cu", "--json"]
    ran = subprocess.run(command, capture_output=True, text=True)
    verdict = json.loads(ran.stdout)
    assert (ran.returncode, verdict["status"], verdict["reward"]) == (3, "not_evaluated", None)


@pytest.mark.parametrize(
    "command",
    [
        "eval vliw nowhere.py",
        "eval vliw loop.py --shape 3",
        "eval nothing loop.py",
        "optimize vliw --no-such-flag",
        "jobs show 999",
        "jobs resume 1",
        "jobs import loop.py",
        "inspect 999",
        "tune",
        "copy-store",
        "--port 0",
    ],
)
def test_a_bad_argument_exits_with_2_and_one_line(command):
    ran = run(*command.split())
    assert (ran.code, ran.out, ran.errors.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("name", CONTRACT["python"])
def test_a_public_name_keeps_its_signature_or_value(name):
    assert broken("python", name, facts.of_python(pkgutil.resolve_name(name), "")) == []


@pytest.mark.parametrize(
    ("status", "source"),
    [
        ("build_error", "def broken(:"),
        ("runtime_error", [{"load": [["const", 0, 10**6]]}, {"load": [["load", 1, 0]]}]),
        ("incorrect", Path("wrong.py")),
        ("correct", {"vectorize": True}),
    ],
)
def test_evaluate_gives_a_verdict_with_the_same_keys(status, source):
    verdict = kernelforge.evaluate("vliw", source, **SMALL)
    assert (verdict.status, verdict.correct) == (status, status == "correct")
    assert kernelforge.Verdict.from_dict(data := verdict.to_dict()) == verdict
    assert broken("json", f"vliw, {status}", facts.of_json(data)) == []


def test_a_bad_option_is_a_value_error():
    with pytest.raises(ValueError, match="shape"):
        kernelforge.evaluate("vliw", "loop.py", shape="3")


def test_a_reward_function_has_prompts_and_takes_trls_arguments():
    reward = kernelforge.reward_function("vliw", action="plan", **SMALL)
    (given,) = reward(prompts=reward.prompts[:1], completions=["No plan."], trainer_state=None)
    assert given <= 0


def test_pac_verify_makes_graphs_and_checks_labels():
    graphs = pac_verify.generate_test_graphs(50, seed=1)
    assert [(type(kind), type(edges), n) for kind, edges, n in graphs] == [(str, list, 50)] * 5
    labelings = {0: "a", 1: "a", 2: "b"}, [0, 1, 2]
    answers = [pac_verify.verify_wcc(labels, [(0, 1)], 3) for labels in labelings]
    assert [(ok, type(message)) for ok, message in answers] == [(True, str), (False, str)]


@pytest.mark.parametrize("section", ["variables", "keys of timed runs"])
def test_what_takes_a_gpu_or_a_service_to_try_is_still_named_in_the_source(section):
    source = "\n".join(x.read_text() for name in PACKAGES for x in (ROOT / name).rglob("*.py"))
    assert set(CONTRACT[section]) - set(re.findall(r"\w+", source)) == set()


@pytest.mark.slow
def test_the_installed_command_reads_its_places_and_tools_from_the_environment(folder, monkeypatch):
    variables = {
        "KERNELFORGE_DB": f"sqlite:///{folder}/other.db",
        "KERNELFORGE_ARTIFACTS": (folder / "shared").as_uri(),
        "KERNELFORGE_NVCC": "/no/nvcc",
        "KERNELFORGE_Q4NX_CONVERTER": "/no/converter",
        "KERNELFORGE_LLM_MODEL": "some-model",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    said = subprocess.run([COMMAND, "doctor", "--json"], capture_output=True, text=True).stdout
    assert broken("json", "doctor", facts.of_json(json.loads(said))) == []
    assert [x for x in variables.values() if x.removeprefix("sqlite:///") not in said] == []
