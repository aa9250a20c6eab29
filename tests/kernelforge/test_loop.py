"""The language-model loop through the real commands, against a scripted endpoint."""

import gzip
import json
import signal
import subprocess

import pytest

from benchmarks.product import KERNELFORGE
from storage.clock import SILENT_SECONDS
from storage.records import JobState
from tests.helpers import LOOP, age_heartbeat, builder, eventually, submit
from tests.scripted_endpoint import HANG, Raw, Says, fenced
from tests.verification.cuda.profiles.samples import NSIGHT
from tests.verification.tasks.wcc.sources import HONEST

pytestmark = pytest.mark.slow

KEY = "sk-test-0123456789"
BROKEN = builder("self.instrs = nothing_here")
SLOWER = LOOP + '        self.add("flow", ("pause",))\n'
FEEDBACK = "What became of your last samples"


@pytest.fixture
def loop(kernelforge, endpoint):
    def run(*arguments, problem="vliw"):
        return kernelforge("loop", "--problem", problem, *flags(endpoint), *arguments)

    return run


def flags(endpoint):
    return "--base-url", endpoint.url, "--shape", "3,16,6"


def results(folder):
    return json.loads((folder / "results/loop_summary.json").read_text())["results"]


def test_a_broken_first_attempt_is_fed_back_and_the_second_wins(loop, endpoint, tmp_path, store):
    endpoint.script = lambda seen: fenced(LOOP if FEEDBACK in seen.prompt else BROKEN)
    ran = loop("--target-speedup", 1.01)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert [
        each.body["temperature"]
        for each in sorted(endpoint.seen[:3], key=lambda s: s.body["temperature"])
    ] == [0.1, 0.2, 0.3]
    second = endpoint.seen[3].prompt
    assert "line 3: NameError: name 'nothing_here' is not defined" in second
    assert ">    3 |         self.instrs = nothing_here" in second
    assert len(endpoint.seen) == 6
    assert [each.status for each in store.results.of_job(1)] == ["build_error", "correct"]
    assert ran.stdout.count(", sample ") == 6
    assert "success 1, partial 0, failed 0" in ran.stdout

    (result,) = results(tmp_path)
    best, folder = result["best_result"], tmp_path / "results/vliw"
    assert (result["problem"], result["status"], result["best_code"]) == ("vliw", "success", LOOP)
    assert result["best_speedup"] == best["speedup"] == best["metrics"]["speedup"] > 1.01
    assert (best["compile_success"], best["accuracy_pass"], best["error"]) == (True, True, None)
    assert [(each["input_tokens"], len(each["samples"])) for each in result["attempts"]] == [
        (300, 3)
    ] * 2
    assert (folder / "best_code.py").read_text() == LOOP
    assert json.loads((folder / "best_result.json").read_text()) == best
    first = json.loads((folder / "attempt_1_sample_2_result.json").read_text())
    assert (first["compile_success"], first["speedup"], first["status"]) == (
        False,
        None,
        "build_error",
    )
    assert (folder / "attempt_1_sample_2.py").read_text() == BROKEN


def test_each_problem_is_reported_and_old_files_are_gone(loop, endpoint, tmp_path, warm_home):
    (old := tmp_path / "results/vliw").mkdir(parents=True)
    for name in ("best_code.py", "attempt_9_sample_1.py", "my notes.txt"):
        (old / name).write_text(LOOP)
    replies = iter(
        [Says("```python\nclass Opt", cut_off=True), "Use vectors.", Says(None, thinking="Hm")]
    )
    endpoint.script = lambda seen: (
        fenced(HONEST, "cuda") if "wcc_kernel" in seen.prompt else next(replies)
    )
    ran = loop("--samples", 1, "--epsilon", 0.2, "--json", problem="absent.py, vliw,wcc")
    missing, vliw, wcc = json.loads(ran.stdout)["results"]
    assert ran.returncode == 2
    assert [each["status"] for each in (missing, vliw, wcc)] == ["failed", "failed", "partial"]
    assert "cannot read absent.py" in missing["error"]
    assert (wcc["best_speedup"], len(wcc["attempts"])) == (None, 3)
    assert (tmp_path / "results/wcc/best_code.cu").read_text() == HONEST
    assert "cut off at the token limit" in endpoint.seen[1].prompt
    assert [each["samples"][0]["status"] for each in vliw["attempts"]] == ["no_code"] * 3
    assert {
        path.name for path in old.iterdir() if "attempt_" not in path.name or "_9_" in path.name
    } == {"my notes.txt"}


def test_it_goes_on_from_a_persons_code_with_their_prompt(kernelforge, endpoint, tmp_path, store):
    (tmp_path / "mine.py").write_text("import helper\n" + SLOWER)
    (tmp_path / "helper.py").write_text("WIDTH = 8\n")
    (tmp_path / "prompt.txt").write_bytes("Be {quick}.\r\n".encode("utf-16"))
    endpoint.script = [fenced("import helper\n" + LOOP), fenced(BROKEN), fenced(SLOWER)]
    own = "--from", "mine.py", "--prompt", "prompt.txt", "--samples", 1, "--json"
    ran = kernelforge("optimize", "vliw", "--proposer", "llm", *flags(endpoint), *own)
    first, _, third = (each.prompt for each in endpoint.seen)
    assert first.startswith("Be {quick}.\n\n## The best code so far")
    assert all(words in first for words in (SLOWER, "WIDTH = 8", "The busiest engine"))
    assert '("pause",)' not in third
    assert json.loads(ran.stdout)["candidate"] == 2
    assert [each.parent_id for each in store.results.of_job(1)] == [None, 1, 2, 2]


@pytest.mark.parametrize("usage", [True, False])
def test_it_stops_at_the_token_budget(loop, endpoint, store, usage):
    endpoint.script = [Says("No.", usage=usage)]
    ran = loop("--token-budget", 300)
    assert (ran.returncode, len(endpoint.seen)) == (1, 3)
    assert store.jobs.get(1).message.endswith("the token budget is used up")


def test_at_the_time_limit_what_has_come_is_still_judged(loop, endpoint, store):
    endpoint.script = [fenced(LOOP), HANG]
    assert loop("--seconds", 10).returncode == 0
    assert store.jobs.get(1).message.endswith("the time is up")


def test_an_endpoints_failure_is_no_verdict(loop, kernelforge, endpoint, store, tmp_path):
    endpoint.script = [fenced(LOOP), Raw(503)]
    ran = loop("--retries", 0)
    assert (ran.returncode, results(tmp_path)[0]["status"]) == (3, "partial")
    assert "HTTP 503" in results(tmp_path)[0]["error"]
    assert [each.status for each in store.results.of_job(1)] == ["correct"]
    endpoint.script = [fenced(SLOWER)]
    assert kernelforge("jobs", "resume", 1).returncode == 0
    assert store.samples.of_job(1)[-1].attempt == 3


def test_one_refused_sample_costs_the_others_nothing(loop, endpoint, tmp_path):
    endpoint.script = [Raw(400, {"error": "filtered"}), fenced(LOOP)]
    assert loop("--max-attempts", 1).returncode == 0
    assert loop(problem="vliw.py").returncode == 2
    assert (tmp_path / "results/vliw/best_code.py").read_text() == LOOP


def test_no_reply_in_time_is_not_the_models_fault(loop, endpoint):
    endpoint.script = [HANG]
    assert loop("--seconds", 3).returncode == 3
    assert "keeps job 1's --samples" in loop("--resume", "--samples", 9).stderr


def test_what_could_not_be_judged_is_judged_on_resume(loop, endpoint, monkeypatch, warm_home):
    endpoint.script = [fenced(HONEST, "cuda")]
    with monkeypatch.context() as patch:
        patch.setenv("KERNELFORGE_NVCC", "/no/nvcc")
        assert loop("--max-attempts", 1, "--epsilon", 0.2, problem="wcc").returncode == 3
    assert (loop("--resume", problem="wcc").returncode, len(endpoint.seen)) == (0, 3)


def test_a_wrong_key_fails_at_once_and_no_key_is_kept(loop, endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    snoop = builder("import os; print(os.environ); raise ValueError(dict(os.environ))")
    endpoint.script = [f"Your key is {KEY}. " + fenced(snoop), Raw(401, {"error": KEY})]
    ran = loop("--samples", 1)
    assert (ran.returncode, len(endpoint.seen)) == (3, 2)
    assert "it refuses the key in OPENAI_API_KEY" in ran.stdout
    assert "Traceback" not in ran.stdout + ran.stderr
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    kept = [
        (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()) for path in files
    ]
    assert not [
        each for each in [*kept, (ran.stdout + ran.stderr).encode()] if KEY.encode() in each
    ]


def test_stop_works_in_the_middle_of_a_retry(kernelforge, endpoint, store, tmp_path):
    endpoint.script = [Raw(429, headers={"Retry-After": "3000"})]
    command = [KERNELFORGE, "loop", "--problem", "vliw", *flags(endpoint)]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        eventually(
            lambda: any("Asking again in 3000" in each.text for each in store.journal.lines(1))
        )
        kernelforge("jobs", "stop", 1)
        assert process.wait(60) == 130
    assert store.jobs.get(1).state is JobState.STOPPED


def test_killed_in_its_second_attempt_it_repeats_no_request_and_keeps_its_best(
    loop, endpoint, store, tmp_path
):
    endpoint.script = [fenced(LOOP), fenced(BROKEN), fenced(SLOWER), HANG]
    command = [KERNELFORGE, "loop", "--problem", "vliw", "--samples", "2", *flags(endpoint)]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        eventually(lambda: len(endpoint.seen) == 4 and len(store.samples.of_job(1)) == 3)
        process.send_signal(signal.SIGKILL)
    age_heartbeat(store, 1, SILENT_SECONDS - 3)  # It must still wait for the rest.
    endpoint.script = [fenced(BROKEN)]
    assert loop("--resume").returncode == 0
    assert len(endpoint.seen) == 4 + 1 + 2
    assert endpoint.seen[4].body == endpoint.seen[3].body
    assert len(store.results.of_job(1)) == 3
    assert results(tmp_path)[0]["best_code"] == LOOP


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "no language model is configured"),
        (("--base-url", "http://127.0.0.1:9", "--samples", "0"), "samples must be at least 1"),
        (("--base-url", "http://127.0.0.1:9", "--prompt", "absent.txt"), "cannot read absent.txt"),
        (("--resume",), "holds no loop"),
    ],
)
def test_bad_input_leaves_earlier_results_alone(kernelforge, tmp_path, arguments, words):
    (tmp_path / "results").mkdir()
    (summary := tmp_path / "results/loop_summary.json").write_text("{}")
    ran = kernelforge("loop", "--problem", "vliw", *arguments)
    assert (ran.returncode, ran.stderr.count("\n"), summary.exists()) == (2, 1, True)
    assert words in ran.stderr


def test_a_stored_profile_reaches_the_model(kernelforge, endpoint, tmp_path, store, warm_home):
    (tmp_path / "mine.cu").write_text(HONEST)
    (tmp_path / "run.csv").write_text(NSIGHT)
    quick = "--epsilon", 0.5, "--graph-size", 1000
    kernelforge("eval", "wcc", "mine.cu", *quick)
    job = submit(store, "profile", "wcc", {"candidate": 1, "csv": tmp_path / "run.csv"})
    store.jobs.stop(job.id)
    assert kernelforge("jobs", "resume", job.id).returncode == 0

    endpoint.script = lambda seen: "No code."
    once = "--max-attempts", 1, "--samples", 1, "--base-url", endpoint.url
    kernelforge("loop", "--problem", "wcc", "--from", "mine.cu", *once, *quick)
    assert "A profiler found:\n- link spills" in endpoint.seen[0].prompt


def test_it_remembers_mistakes_and_goes_back_when_the_best_stops_improving(loop, endpoint, store):
    endpoint.script = [*map(fenced, (SLOWER, LOOP, BROKEN, BROKEN + "\n# Again.", LOOP))]
    loop("--samples", 1, "--max-attempts", 5)
    assert [each.parent_id for each in store.samples.of_job(1)] == [None, 1, 2, 2, 1]
    prompts = [each.prompt for each in endpoint.seen]
    assert ["has stopped improving" in each for each in prompts] == [False] * 4 + [True]
    assert ["Mistakes that" in each for each in prompts] == [False] * 3 + [True] * 2
    assert "is not defined (2 times)" in prompts[-1]
    loop("--samples", 1, "--max-attempts", 1, "--no-memory")
    assert "Mistakes that" not in endpoint.seen[-1].prompt


def test_it_says_when_the_server_cuts_a_prompt_lacks_room_or_changes_its_model(loop, endpoint):
    full = Raw(400, {"error": "maximum context length is 4096 tokens; it has 3700 input tokens"})
    endpoint.script = [
        full,
        Says("```python\nclass", cut_off=True),
        Says(fenced(LOOP), model="other"),
    ]
    said = loop("--samples", 1, "--max-attempts", 2).stdout
    assert "seems to cut the prompt, as it counts only 100 tokens" in said
    assert "now answers as other, and earlier as scripted" in said
    told = endpoint.seen[-1].prompt
    assert ("too little room for the reply: 396 tokens" in told, "shorter code" in told) == (
        True,
        False,
    )
