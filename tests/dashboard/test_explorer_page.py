"""The Compiler Explorer, and one kernel on Hardware Telemetry, in a real browser."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.browser import type_code
from tests.dashboard.locators import button, expect_code, headline
from tests.verification.cuda.profiles.samples import NSIGHT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_home")]


def test_the_example_compiles_and_compares_and_an_error_stays_text(page, serve):
    with serve() as product:
        page.goto(f"{product.url}/explorer")
        expect(page.get_by_text("Nothing is compiled yet")).to_be_visible()
        expect_code(page, re.compile(r"relu\(x \+ y\)"))
        button(page, "Compile").click()
        page.locator(".source .linked", has_text="st.global").click()
        expect(page.locator('.code [aria-current="true"]').last).to_contain_text("STG")
        expect(headline(page)).to_have_text(re.compile(r"\d+"))

        page.get_by_text("cubin", exact=True).click()
        expect(page.get_by_text("-arch=sm_80")).to_be_visible()
        with page.expect_download() as download:
            button(page, "relu_add.sm_80.cubin").click()
        assert download.value.path().read_bytes().startswith(b"\x7fELF")

        button(page, "Compare with").click()
        page.get_by_role("combobox", name="Another architecture").fill("gfx942")
        page.get_by_role("option", name="gfx942").click()
        button(page, "Compile for it").click()
        expect(page.locator(".st-key-listing_right .code")).to_contain_text("s_endpgm")
        expect(page.locator(".st-key-listing_left .code")).to_contain_text("EXIT")

        button(page, "End comparison").click()
        expect(page.locator(".st-key-listing_first .code")).to_contain_text("EXIT")

        type_code(page, "#error ![x](x.png) **loud**")
        button(page, "Compile").click()
        expect(page.get_by_role("alert").filter(has_text="**loud**").first).to_contain_text("PTX: ")


def test_a_stored_kernel_shows_its_features_and_takes_a_profile(page, serve, kernelforge, tmp_path):
    quick = "--epsilon", "0.5", "--graph-size", "1000"
    kernelforge("optimize", "wcc", "--level", "baseline", "--seconds", "0.1", *quick)
    (tmp_path / "run.csv").write_text(NSIGHT)
    with serve() as product:
        page.goto(f"{product.url}/telemetry")
        row = page.get_by_role("row", name="Cooperative launch")
        expect(row).to_have_text(re.compile(r"No GPU\s*Not read yet"))
        button(page, "Read its compiled code").click()
        expect(row).to_have_text(re.compile(r"No GPU\s*No$"))

        button(page, "Profile").click()
        expect(page.get_by_text("there is no NVIDIA GPU here")).to_be_visible()
        button(page, "Import a profile").click()
        page.locator("input[type=file]").set_input_files(tmp_path / "run.csv")
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.get_by_text("on Test GPU, imported from run.csv")).to_be_visible()
        expect(page.get_by_role("figure", name="Roofline")).to_contain_text("3,000 GB/s")
        expect(page.get_by_text("has low occupancy, 30%")).to_be_visible()
