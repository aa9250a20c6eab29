"""The Models page, in a real browser."""

import re
import zipfile

import pytest
from playwright.sync_api import expect

from tests.dashboard.locators import button, headline


@pytest.mark.slow
def test_an_adapter_from_train_is_exported_judged_and_downloaded(
    page, serve, kernelforge, exportable_model
):
    brief = "--max-steps", 1, "--generations", 2, "--max-tokens", 4, "--eval-samples", 0
    trained = kernelforge("train", "vliw", "--model", exportable_model, "--warm-steps", 1, *brief)
    assert trained.returncode == 0, trained.stderr
    with serve() as product:
        page.goto(f"{product.url}/models")
        expect(page.get_by_text("No model is tuned yet")).to_be_visible()
        button(page, "Tune and export").click()
        expect(page.get_by_text("Give the model a name")).to_be_visible()
        with page.expect_download() as download:
            button(page, "Download").click()
        assert "adapter_model.safetensors" in zipfile.ZipFile(download.value.path()).namelist()

        button(page, "Export").click()
        expect(headline(page)).to_have_text(re.compile(r"[\d.]+ MB"), timeout=240_000)
        expect(page.get_by_text("the reply holds no plan")).to_have_count(3)
        expect(page.get_by_text(re.compile("the adapter vliw-plan/step-0+1"))).to_be_visible()
        expect(page.get_by_text(re.compile("llama-server -m .*Q4_K_M.gguf"))).to_be_visible()
        with page.expect_download() as download:
            button(page, "Q4_K_M.gguf").click()
        assert download.value.path().read_bytes().startswith(b"GGUF")
