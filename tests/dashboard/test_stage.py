"""As a presenter uses it, and as an audience may."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.browser import type_code
from benchmarks.product import UP
from dashboard.shell import PAGES
from storage.errors import StoreError
from storage.records import JobState
from tests.dashboard.locators import (
    button,
    code_in,
    go_to,
    headline,
    lines_marked,
    problems,
    verdict,
)
from tests.helpers import LOOP, eventually, submit
from tests.pages import open_page, text_of
from verification.core.candidate import Candidate

pytestmark = pytest.mark.slow

HOSTILE = "=1+![x](http:evil) <a href=x>y<br>.py"


def check_every_page():
    for address in ("", *list(PAGES)[1:], "live?task=wcc", "live?task=operator", "pac?task=wcc"):
        assert re.search(r"\w+ \w+", text_of(open_page(f"/{address}"))), address


def mend_a_race_and_a_bank_conflict(page):
    go_to(page, "Check")
    eventually(lambda: lines_marked(page, "error") == [11, 14], 90)
    expect(problems(page)).to_be_in_viewport(ratio=1)
    problems(page).get_by_role("button", name="line 11").first.click()
    page.keyboard.press("ArrowDown")
    page.keyboard.type("__syncthread();")
    expect(problems(page)).to_contain_text('line 12identifier "__syncthread" is undefined')
    expect(problems(page)).to_contain_text("Out of date")
    type_code(page, code_in(page).replace("__syncthread(", "__syncthreads("))
    page.keyboard.press("Control+Enter")
    expect(problems(page)).to_contain_text(re.compile("clean.*line 14.*pad its rows to 33"))
    expect(page.locator(".ace_gutter-cell.heat-4")).to_have_text("14")
    type_code(page, code_in(page).replace("[TILE][TILE]", "[TILE][TILE + 1]"))
    button(page, "Check").click()
    expect(page.get_by_test_id("stMetricDelta")).to_have_text(re.compile(r"-\d\d%"))
    expect(page.get_by_test_id("stMetricDelta")).to_be_in_viewport()
    page.get_by_text("SASS", exact=True).click()
    button(page, "Compile it for sm_90").click()
    expect(page.get_by_test_id("stCode")).to_contain_text("BAR.SYNC")


def test_the_demo_fills_the_pages_and_its_jobs_replay(page, serve, warm_home, store):
    check_every_page()
    page.set_viewport_size({"width": 1280, "height": 720})
    with serve() as product:
        page.goto(product.url)
        button(page, "Run the demo").click()
        (training,) = eventually(lambda: store.jobs.newest(1, kind="train"))
        store.jobs.stop(training.id)  # The training tests cover it.
        vectorized = re.compile(r"VLIW(\d\d?,)?\d{3} cycles")  # Other tests follow it further.
        expect(page.locator(".st-key-best_vliw")).to_contain_text(vectorized)
        with suppress(StoreError):  # It may have ended.
            store.jobs.stop(1)
        expect(page.locator(".st-key-best_wcc")).to_contain_text("µs, estimated")
        expect(page.get_by_role("figure", name="Progress of vliw")).to_be_in_viewport(ratio=1)
        expect(page.locator(".st-key-best_vliw")).to_contain_text("tree height 10, batch 256")
        expect(page.locator(".devices")).to_contain_text(re.compile(r"\d% *[\d.]+ of \d+ GB"))
        eventually(lambda: not store.jobs.newest(1, active=True), 120)
        check_every_page()
        mend_a_race_and_a_bank_conflict(page)
        page.goto(f"{product.url}/pac?task=wcc")
        expect(page.get_by_role("figure", name="The counterexample")).to_contain_text("labels")
        expect(page.get_by_role("figure", name="The counterexample")).to_be_in_viewport(ratio=1)

        page.goto(f"{product.url}/replay?job=1")
        expect(
            page.get_by_text(re.compile(r"recording of optimize vliw, from .* 20\d\d, on the sim"))
        ).to_be_visible()
        best = f"{store.results.best_of_job(1).objective:,.0f} cycles"
        expect(headline(page)).to_have_text(best)
        page.get_by_role("combobox", name="Speed").click()
        page.get_by_role("option", name="2×", exact=True).click()
        button(page, "Play").click()
        expect(button(page, "Pause")).to_be_visible()
        expect(headline(page)).not_to_have_text(best)
        expect(page.get_by_label("Jump to")).to_have_value(re.compile(r"^[1-9]\d?(\.|$)"))
        expect(button(page, "Play")).to_be_visible()
        expect(headline(page)).to_have_text(best)

        page.goto(f"{product.url}/jobs?job=1")
        button(page, "Export").click()
        expect(page.get_by_test_id("stPopoverBody")).to_contain_text("not to publish")
        with page.expect_download() as download:
            button(page, "With its code").click()
        page.goto(f"{product.url}/replay?recording=a-training-run")
        expect(page.get_by_role("figure", name="Reward")).to_contain_text("smoothed")
        button(page, "Import").click()
        page.locator("input[type=file]").set_input_files(download.value.path())
        expect(headline(page)).to_have_text(best)
        expect(verdict(page)).to_contain_text("imported")


def test_with_a_password_even_loopback_only_looks_until_it_gives_it(
    page, serve, store, monkeypatch
):
    monkeypatch.setenv("KERNELFORGE_PASSWORD", "open sesame")

    def give(password):
        page.get_by_role("textbox", name="Password").fill(password)
        page.keyboard.press("Enter")

    with serve() as product:
        page.goto(product.url)
        expect(button(page, "Run the demo")).to_be_disabled()
        page.set_extra_http_headers({"X-Forwarded-For": "203.0.113.9"})
        page.goto(f"{product.url}/live")
        give("open")
        expect(page.get_by_text("that is not the password")).to_be_visible()
        expect(page.get_by_role("textbox", name="Password")).to_be_empty()
        expect(button(page, "Evaluate")).to_be_disabled()
        give("open sesame")
        type_code(page, LOOP)
        button(page, "Evaluate").click()
        expect(verdict(page)).to_contain_text("120,594 cycles")
    assert store.jobs.get(1).needs_sandbox


def test_read_only_turns_everything_off_and_names_stay_text(page, serve, store, monkeypatch):
    monkeypatch.setenv("KERNELFORGE_PASSWORD", "open sesame")
    failing = Candidate.of(HOSTILE, f"raise ValueError({HOSTILE!r})")
    job = submit(store, "evaluate", "vliw", {}, failing, run_here=True)
    store.jobs.heartbeat(job, elapsed_seconds=1, progress=0, message=HOSTILE)
    store.jobs.end(job, JobState.STOPPED)
    with serve((*UP[:-1], "--read-only", "--no-worker", UP[-1])) as product:
        page.goto(product.url)
        for title, own in (
            ("Overview", "Devices"),
            ("PAC", "Run verification"),
            ("Jobs", "Resume"),
        ):
            go_to(page, title)
            expect(page.get_by_test_id("stMain")).to_contain_text(own)
            expect(page.get_by_test_id("stMain")).to_contain_text("![x](http:evil) <a href=x>")
            assert page.locator("a[href=x], img[alt=x]").count() == 0
        assert page.get_by_role("textbox", name="Password").count() == 0
        for name in ("Resume", "Start a worker"):
            expect(button(page, name)).to_be_disabled()
        with page.expect_download() as download:
            button(page, "CSV").click()
        assert f'"\'{HOSTILE}"' in Path(download.value.path()).read_text()
