"""The Compiler Explorer, and one kernel on Hardware Telemetry."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.browser import type_code
from tests.dashboard.locators import button, expect_code, headline
from tests.pages import after_its_jobs, charts_of, click, open_page, text_of, upload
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


def test_a_stored_kernel_shows_its_features_and_takes_a_profile(kernelforge, worker, store):
    def cooperative_launch():
        return app.table[-1].value.loc["Cooperative launch"].tolist()

    quick = "--epsilon", "0.5", "--graph-size", "1000"
    kernelforge("optimize", "wcc", "--level", "baseline", "--seconds", "0.1", *quick)
    app = open_page("/telemetry")
    assert cooperative_launch() == ["No GPU", "Not read yet"]
    after_its_jobs(click(app, "Read its compiled code"), store)
    assert cooperative_launch() == ["No GPU", "No"]

    assert "there is no NVIDIA GPU here" in text_of(after_its_jobs(click(app, "Profile"), store))
    upload(app, "The CSV files of one run", "run.csv", NSIGHT.encode())
    text = text_of(after_its_jobs(click(app, "Import"), store))
    assert "on Test GPU, imported from run.csv" in text
    assert "3,000 GB/s" in charts_of(app)["Roofline"]["data"][0]["name"]
    assert "has low occupancy, 30%" in text
