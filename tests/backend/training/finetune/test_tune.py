"""`kernelforge tune`, with llama.cpp's real tools and a model small enough to train in seconds."""

import hashlib
import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from backend.runtime.errors import JobFailedError
from backend.training.finetune.folder import ModelFolder
from backend.training.finetune.job import check_disk
from backend.training.finetune.plan import Plan
from benchmarks.product import KERNELFORGE
from tests.backend.training.finetune.packing import make_checkout
from tests.forking import COLD_WORD
from tests.helpers import eventually, processes_with, submit
from verification.core.errors import InputError


def row(question, answer="Blue.", **about):
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return json.dumps({"messages": messages, **about})


@pytest.fixture
def data(tmp_path):
    rows = [row("Which colour?")] * 6 + [row("Tell.", "long " * 99), row("long " * 99)]
    (tmp_path / "chats.jsonl").write_text("\ufeff" + "\r\n\r\n".join(rows))
    return tmp_path / "chats.jsonl"


@pytest.mark.slow
def test_it_goes_on_after_a_kill_and_never_keeps_a_bad_file(
    kernelforge, exportable_model, data, tmp_path, home, store
):
    checkout, folder = make_checkout(tmp_path / "converter"), home / "models/mine"
    command = "tune", "--base", exportable_model, "--data", data, "--name", "mine", "--json"
    command += "--max-length", 64, "--probe-tokens", 4, "--accumulation", 2, "--converter", checkout
    cold = os.environ | {COLD_WORD: "mine-f16.gguf"}  # So that the converter is its descendant.
    with subprocess.Popen([KERNELFORGE, *map(str, command)], env=cold) as first:
        eventually(lambda: processes_with("mine-f16.gguf") or first.poll(), seconds=240)
        first.kill()
    eventually(lambda: not processes_with(str(folder)))
    assert not list(folder.glob("*.gguf"))

    (checkout / "always").touch()
    failed = kernelforge(*command)
    assert "LoRA adapter: finished earlier" in failed.stderr
    assert (
        failed.returncode,
        "From the pure Q4_1 file, the converter corrupted" in failed.stderr,
    ) == (3, True)
    assert not (folder / "q4nx").exists()
    assert not (folder / "tune-report.json").exists()

    (checkout / "always").unlink()
    with (folder / "mine-Q4_K_M.gguf").open("r+b") as cut:
        cut.truncate(1000)
    ran = kernelforge(*command)
    assert ran.returncode == 0, ran.stderr
    assert "f16 GGUF: finished earlier" in ran.stderr
    assert "Quantize: finished earlier" not in ran.stderr
    report = json.loads((folder / "tune-report.json").read_text())
    assert report.items() <= json.loads(ran.stdout).items()
    assert (report["base"], report["data"], report["epochs"]) == (
        str(exportable_model),
        data.name,
        3,
    )
    assert (report["data_check"]["rows"], report["data_check"]["cut_off"]) == (8, 2)
    assert list(report["timings"]) == report["stages"]
    for name, file in report["outputs"].items():
        content = (folder / name).read_bytes()
        assert file == {"bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    assert report["gguf"]["tensor_types"]["Q8_0"] > 0
    assert [each["passed"] for each in report["q4nx"]["attempts"]] == [False, True]
    assert "No NPU was used" in report["q4nx"]["note"]
    assert report["probes"][0].keys() == {"question", "base", "tuned", "gguf"}
    (run,) = store.runs.newest(5)
    assert [each.number for each in store.runs.steps(run.id)] == list(range(1, 13))

    other = kernelforge(*command, "--epochs", 1)
    assert (other.returncode, "give another --name" in other.stderr) == (2, True)


@pytest.mark.slow
def test_a_tokenizer_that_llama_cpp_lacks_is_found_before_training(
    kernelforge, llama_cpp, tiny_model, data, home
):
    ran = kernelforge("tune", "--base", tiny_model, "--data", data, "--name", "odd")
    assert (ran.returncode, "nothing was trained" in ran.stderr) == (3, True), ran.stderr
    assert not (home / "models/odd/adapter").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"name": None}, "needs a --name"),
        ({"data": None}, "--data to train on or an --adapter"),
        ({"formats": "onnx"}, "formats must be"),
        ({"adapter": "nowhere"}, "neither a run"),
        ({"llama_cpp": "."}, "convert_hf_to_gguf.py is missing. Clone"),
        ({"formats": "q4nx"}, "Q4NX needs FLM_Q4NX_Converter. Clone"),
    ],
)
def test_what_is_missing_is_refused_at_once(store, data, tools, settings, cause):
    with pytest.raises(InputError, match=cause):
        submit(store, "tune", "", {"name": "mine", "data": data, "llama_cpp": tools} | settings)


@pytest.fixture
def tools(tmp_path):
    """Enough to be found."""
    (tmp_path / "tools").mkdir()
    for name in ("convert_hf_to_gguf.py", "llama-quantize", "llama-server"):
        (tmp_path / "tools" / name).touch()
    return tmp_path / "tools"


@pytest.mark.parametrize("bad", ['{"messages": 1}', row("Cut \ud83d")])
def test_a_bad_row_is_named_by_its_line(store, data, bad):
    data.write_text(f"{row('Fine?')}\n\n{bad}\n")
    with pytest.raises(InputError, match=r"chats\.jsonl, line 3"):
        submit(store, "tune", "", {"name": "mine", "data": data})


def test_a_tasks_data_names_its_verifier(store, data, tools):
    data.write_text(row("Plan?", task="vliw", action="plan", verdict={"variant": "3,16,6"}))
    origin = Plan(store, {"name": "mine", "data": data, "llama_cpp": tools}).origin
    assert (origin.task, origin.action, origin.settings) == ("vliw", "plan", {"shape": "3,16,6"})


def test_probes_are_short_and_of_the_first_rows_task(store, data, tools):
    vliw = {"task": "vliw", "action": "plan", "verdict": {"variant": "3,16,6"}}
    rows = [row("long " * 999, **vliw), row("Graph?", task="wcc", action="plan")]
    data.write_text("\n".join([*rows, row("One?", **vliw), row("Two?", **vliw)]))
    plan = Plan(store, {"name": "mine", "data": data, "llama_cpp": tools, "max_length": 64})
    assert [chat[0]["content"] for chat in plan.probes] == ["One?", "Two?"]


def write_adapter(folder, base):
    folder.mkdir(parents=True)
    (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": base}))
    (folder / "adapter_model.safetensors").touch()


def test_a_mistyped_folder_is_not_taken_for_a_run_of_its_name(store, tools):
    write_adapter(store.home / "runs/first", "some/model")
    settings = {"name": "mine", "llama_cpp": tools}
    assert Plan(store, settings | {"adapter": "first"}).base == "some/model"
    with pytest.raises(InputError, match="neither a run"):
        Plan(store, settings | {"adapter": "elsewhere/first"})


@pytest.mark.parametrize("base", [None, "/gone/model"])
def test_an_adapter_whose_base_is_not_here_needs_one(store, tools, tmp_path, base):
    write_adapter(tmp_path / "adapter", base)
    settings = {"name": "mine", "llama_cpp": tools, "adapter": str(tmp_path / "adapter")}
    with pytest.raises(InputError, match="give one with --base"):
        Plan(store, settings)
    assert Plan(store, settings | {"base": "some/model"}).base == "some/model"


@pytest.mark.slow
def test_an_adapter_for_another_model_is_not_merged(tiny_model, tmp_path):
    from peft import LoraConfig, get_peft_model
    from safetensors.torch import load_file, save_file
    from transformers import AutoModelForCausalLM

    from backend.training.finetune.modelling import merge

    model = AutoModelForCausalLM.from_pretrained(tiny_model)
    get_peft_model(model, LoraConfig(target_modules=["q_proj"])).save_pretrained(tmp_path)
    merge(str(tiny_model), tmp_path, tmp_path / "merged")
    file = tmp_path / "adapter_model.safetensors"
    moved = {
        name.replace("layers.0", "layers.40"): x.clone() for name, x in load_file(file).items()
    }
    save_file(moved, file)
    with pytest.raises(JobFailedError, match="does not fit"):
        merge(str(tiny_model), tmp_path, tmp_path / "merged")


def test_too_little_disk_is_found_with_the_way_to_mend_it(store, data, tools, monkeypatch):
    plan = Plan(store, {"name": "mine", "data": data, "llama_cpp": tools})
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**30))
    check_disk(plan, 10**8)
    with pytest.raises(JobFailedError, match=r"needs 6\.6 GB .* move KERNELFORGE_HOME"):
        check_disk(plan, 10**9)


def test_one_name_is_tuned_by_one_job_at_a_time(tmp_path):
    folder = ModelFolder(tmp_path / "mine")
    with folder.alone(), pytest.raises(InputError, match="another job"), folder.alone():
        pass
