"""The `wcc` task and the PAC page, in a real browser."""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.browser import type_code
from dashboard.pac.figures import counterexample_figure, laid_out
from tests.dashboard.locators import (
    button,
    change_setting,
    choose,
    expect_code,
    fill,
    headline,
    lines_marked,
    verdict,
)
from tests.helpers import BASELINE, eventually
from tests.verification.tasks.wcc.sources import HONEST, LOST_UPDATE
from verification.tasks.wcc.levels import preset


def traces(page):
    page.wait_for_function("document.querySelector('.js-plotly-plot')?.data")
    return page.locator(".js-plotly-plot").evaluate("chart => chart.data")


@pytest.mark.slow
def test_a_race_is_found_drawn_kept_replayed_and_mended(page, serve, warm_home, store):
    with serve() as product:
        page.goto(f"{product.url}/live")
        expect_code(page, BASELINE)
        type_code(page, "# mine")
        page.get_by_text("WCC", exact=True).click()
        expect_code(page, preset("baseline").text)
        expect(page.locator(".ace_keyword").first).to_have_text("#include")
        type_code(page, LOST_UPDATE)
        button(page, "Evaluate").click()
        eventually(lambda: len(lines_marked(page, "error")) >= 2, 90)
        page.get_by_text("See the counterexample").click()

        expect(headline(page)).to_have_text("Incorrect")
        expect(page.locator(".js-plotly-plot")).to_contain_text("offending edge")
        expect(page.locator(".st-key-races")).to_contain_text("parent[max(a, b)] = min(a, b)")
        expect(page.get_by_role("row", name="Tree")).to_contain_text(
            re.compile(r"bridge.*fail", re.S)
        )
        with page.expect_download() as download:
            page.locator("a.download").click()
        saved = json.loads(Path(download.value.path()).read_text())
        mine, true = (each for each in traces(page) if "customdata" in each)
        assert (mine["customdata"], true["customdata"]) == (saved["labels"], saved["components"])
        page.reload()  # The editor's code is still the racy one, on this page too.
        button(page, "Replay with the editor's code").click()
        expect(verdict(page)).to_contain_text("the replay of counterexample.json")

        page.get_by_role("link", name="Live Optimization").click()
        expect_code(page, LOST_UPDATE)
        type_code(page, HONEST)
        page.get_by_text("VLIW", exact=True).click()
        expect_code(page, "# mine")
        page.get_by_text("WCC", exact=True).click()
        expect_code(page, HONEST)
        page.get_by_role("link", name="PAC Verification").click()
        button(page, "Replay with the editor's code").click()
        expect(headline(page)).to_have_text("1%")
        expect(page.get_by_role("row", name="Replayed")).to_contain_text("holds")


@pytest.mark.slow
def test_the_bound_tightens_for_either_task(page, serve, warm_home):
    with serve() as product:
        page.goto(f"{product.url}/pac?task=wcc")
        expect(page.get_by_text("Nothing has been verified yet")).to_be_visible()
        fill(page, "Epsilon", "0.0001")
        choose(page, "Kernel", "ECL-CC")
        button(page, "Run verification").click()
        expect(headline(page)).to_have_text(re.compile(r"^\d\.\d+%"))
        expect(headline(page)).to_have_text(re.compile(r"^0\.\d+%"))
        button(page, "Stop").click()
        expect(verdict(page)).to_contain_text("stopped")
        bounds = traces(page)[0]["y"]
        assert bounds == sorted(bounds, reverse=True)

        page.get_by_text("VLIW", exact=True).click()
        fill(page, "Epsilon", "0.05")
        fill(page, "Delta", "0.1")
        button(page, "Run verification").click()
        expect(headline(page)).to_have_text("5%")
        expect(page.get_by_text("None of 45 random inputs failed: with 90%").first).to_be_visible()


@pytest.mark.slow
def test_search_baselines_and_a_graph_of_ones_own(page, serve, warm_home, store):
    with serve() as product:
        page.goto(f"{product.url}?task=wcc")
        choose(page, "Graph type", "Grid")
        fill(page, "Graph size", "1000")
        button(page, "Settings").click()
        choose(page, "Level", "2. ECL-CC")
        fill(page, "Epsilon", "0.2")
        page.keyboard.press("Escape")
        button(page, "Start optimization").click()
        expect(headline(page)).to_have_text(re.compile(r"[\d,.]+ µs, estimated"))
        expect(page.locator(".st-key-candidate_table")).to_contain_text("ecl_cc.cu")
        button(page, "Stop").click()
        expect(page.get_by_text("Job 1 stopped after")).to_be_visible()
        assert store.results.fastest("wcc", "grid 1000 on emulator, estimated for H100", 1)
        page.get_by_text("Comparison", exact=True).click()
        expect(page.get_by_role("figure", name="Comparison chart")).to_contain_text("ECL-CC")
        expect(button(page, "Compare all 5 examples")).to_be_enabled()
        page.get_by_text("Runtimes", exact=True).click()
        button(page, "Profile baselines").click()
        expect(page.get_by_role("figure", name="Runtime comparison")).to_contain_text("SciPy (cpu)")

        def upload(content):
            file = {"name": "my graph.txt", "mimeType": "text/plain", "buffer": content}
            uploader = page.get_by_test_id("stPopoverBody").locator("input[type=file]")
            expect(uploader).to_have_count(1)
            uploader.set_input_files(file)

        eventually(lambda: not store.jobs.newest(1, active=True))
        page.reload()  # Or the rerun that follows a job's end could close the popover.
        button(page, "Own graph").click()
        upload(b"1 2\n2 x\n")
        # It stays chosen, as naming its format may be all that it needs.
        expect(page.get_by_role("alert").filter(has_text="my graph.txt, line 2")).to_be_visible()
        button(page, "my graph.txt").click()
        button(page, "Own graph").click()
        upload(b"1 2\n2 3\n8 9\n")
        expect(button(page, "my graph.txt")).to_be_visible()
        read = "my graph.txt, read as an edge list: vertices 5, edges 3, components 2"
        expect(page.get_by_text(read)).to_be_visible()
        button(page, "Evaluate").click()
        expect(verdict(page)).to_contain_text(re.compile(r"An estimated.*atomics", re.S))
        assert (
            store.results.newest("wcc", "grid 1000 on emulator, estimated for H100", 9)[0].job_id
            == 1
        )
        page.reload()
        expect(button(page, "my graph.txt")).to_be_visible()


@pytest.mark.slow
def test_a_refusal_outlives_the_rerun_that_follows_it(page, serve):
    with serve() as product:
        page.goto(f"{product.url}/live?task=wcc")
        change_setting(page, "Epsilon", "many")
        page.get_by_text("Runtimes", exact=True).click()
        button(page, "Profile baselines").click()
        expect(page.get_by_test_id("stToast")).to_contain_text("epsilon")
        button(page, "Evaluate").click()
        page.locator("[data-test-script-state=notRunning]").wait_for()
        assert page.get_by_test_id("stToast").count() == 1


def test_a_large_counterexample_is_drawn_around_its_offending_edge():
    path = [[v, v + 1] for v in range(999)]
    labels = [0] * 501 + [1] * 499
    found = {"vertices": 1000, "edges": path, "labels": labels, "components": [0] * 1000}
    vertices, edges = laid_out(found | {"offending_edge": [500, 501]})
    assert list(vertices.index) == list(range(471, 531))
    names = [each.name for each in counterexample_figure(vertices, edges).data]
    assert names.count("offending edge") == 2


def test_a_crash_on_one_vertex_is_drawn_too():
    figure = counterexample_figure(*laid_out({"vertices": 1, "edges": [], "components": [0]}))
    assert [each.text for each in figure.layout.annotations] == ["The true components"]
