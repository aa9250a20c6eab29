"""The Models page, with a real worker."""

import io
import re
import zipfile

import pytest

from tests.pages import after_its_jobs, click, downloaded, open_page, text_of


@pytest.mark.slow
def test_an_adapter_from_train_is_exported_judged_and_downloaded(
    kernelforge, exportable_model, worker, store
):
    brief = "--max-steps", 1, "--generations", 2, "--max-tokens", 4, "--eval-samples", 0
    trained = kernelforge("train", "vliw", "--model", exportable_model, "--warm-steps", 1, *brief)
    assert trained.returncode == 0, trained.stderr
    app = open_page("/models")
    assert "No model is tuned yet" in text_of(app)
    assert "Give the model a name" in click(app, "Tune and export").toast[0].value
    adapter = zipfile.ZipFile(io.BytesIO(downloaded(app, "Download")))
    assert "adapter_model.safetensors" in adapter.namelist()

    text = text_of(after_its_jobs(click(app, "Export"), store))
    assert re.fullmatch(r"[\d.]+ MB", app.metric[0].value), text
    assert text.count("the reply holds no plan") == 3
    assert re.search("the adapter vliw-plan/step-0+1", text)
    assert re.search("llama-server -m .*Q4_K_M.gguf", text)
    assert downloaded(app, "Q4_K_M.gguf").startswith(b"GGUF")
