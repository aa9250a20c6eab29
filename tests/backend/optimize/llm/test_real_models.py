"""The loop with a real model. It is too small to write a kernel, so only the plumbing is tested."""

import json
import shutil
import socket
import subprocess
import urllib.request
from contextlib import suppress

import pytest

from tests import small_model
from tests.helpers import eventually

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("uses_models")]

BRIEF = "--problem", "vliw", "--shape", "3,16,6", "--max-attempts", 2, "--max-tokens", 24, "--json"


@pytest.fixture
def llama_server(tmp_path):
    if not shutil.which("llama-server"):
        pytest.skip("llama-server is not on the PATH")
    small_model.write_gguf(small_model.download(), tmp_path / "small.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def is_ready():
        with suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200

    command = [
        "llama-server",
        "-m",
        "small.gguf",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "-np",
        "1",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(is_ready)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def ask_for_paris(tmp_path):
    (tmp_path / "prompt.txt").write_text("What is the capital of France?")
    (tmp_path / "tiny.json").write_text("[]")
    return "--prompt", "prompt.txt", "--from", "tiny.json"


def samples_of(ran):
    (result,) = json.loads(ran.stdout)["results"]
    return [sample for attempt in result["attempts"] for sample in attempt["samples"]]


def test_the_loop_runs_against_llama_server(kernelforge, llama_server, ask_for_paris, store):
    ran = kernelforge("loop", "--base-url", llama_server, "--samples", 2, *BRIEF, *ask_for_paris)
    samples = samples_of(ran)
    assert (ran.returncode, len(samples)) == (1, 4), ran.stderr
    assert all(each["input_tokens"] > 50 and 0 < each["output_tokens"] <= 24 for each in samples)
    assert {each["model"] for each in samples} == {"small.gguf"}
    assert samples[0]["feedback"] in store.samples.texts(3).prompt


def test_a_local_model_answers_and_its_adapter_changes_the_answer(
    kernelforge, ask_for_paris, store, tmp_path
):
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    folder = small_model.download()
    torch.manual_seed(0)
    untrained = LoraConfig(r=4, lora_alpha=400, target_modules=["v_proj"], init_lora_weights=False)
    get_peft_model(AutoModelForCausalLM.from_pretrained(folder), untrained).save_pretrained(
        tmp_path / "adapter"
    )
    greedy = "--samples", 1, "--temperature", 0, *BRIEF, *ask_for_paris, "--max-attempts", 1
    plain = kernelforge("loop", "--model", folder, *greedy)
    adapted = kernelforge("loop", "--adapter", "adapter", *greedy)
    assert len(samples_of(plain)) == len(samples_of(adapted)) == 1, plain.stderr + adapted.stderr
    assert "" != store.samples.texts(1).reply != store.samples.texts(2).reply


def test_a_local_model_that_does_not_load_is_named(kernelforge, tmp_path):
    (tmp_path / "empty").mkdir()
    ran = kernelforge("loop", "--model", "empty", *BRIEF)
    assert ran.returncode == 3
    assert json.loads(ran.stdout)["results"][0]["error"].startswith("cannot load ")
