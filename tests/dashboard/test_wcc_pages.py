"""The `wcc` task and the PAC page."""

import json
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from backend.catalog import open_task
from backend.runtime.records import SAMPLES_PASSED
from benchmarks.browser import type_code
from dashboard.pac.figures import counterexample_figure, laid_out
from dashboard.widgets.text import literal
from tests.dashboard.locators import (
    button,
    change_setting,
    expect_code,
    headline,
    lines_marked,
    verdict,
)
from tests.helpers import BASELINE, eventually
from tests.pages import (
    after_its_jobs,
    button_of,
    charts_of,
    click,
    enter,
    open_page,
    rerun,
    text_of,
    upload,
)
from tests.verification.tasks.wcc.sources import HONEST, LOST_UPDATE
from verification.core.options import option_named
from verification.tasks.wcc.levels import preset
from verification.tasks.wcc.options import WccOptions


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
def test_the_bound_tightens_for_either_task(warm_home, worker, store):
    def bound_after(samples):
        eventually(lambda: store.journal.latest_metrics(1).get(SAMPLES_PASSED, 0) > samples, 240)
        return float(rerun(app).metric[0].value.removesuffix("%"))

    app = open_page("/pac?task=wcc")
    assert "Nothing has been verified yet" in text_of(app)
    kernel = next(each for each in open_task("wcc", {}).starters() if "ECL-CC" in each)
    click(enter(app, {"Epsilon": "0.0001", "Kernel": kernel}), "Run verification")
    first = bound_after(0)
    assert bound_after(max(2 * store.journal.latest_metrics(1)[SAMPLES_PASSED], 500)) < min(
        first, 1
    )
    assert "stopped" in text_of(after_its_jobs(click(app, "Stop"), store))
    bounds = charts_of(app)["The bound, by inputs passed"]["data"][0]["y"]
    assert bounds == sorted(bounds, reverse=True)

    enter(enter(app, {"Task": "vliw"}), {"Epsilon": "0.05", "Delta": "0.1"})
    after_its_jobs(click(app, "Run verification"), store)
    assert app.metric[0].value == "5%"
    assert "None of 45 random inputs failed: with 90%" in text_of(app)


@pytest.mark.slow
def test_search_baselines_and_a_graph_of_ones_own(warm_home, worker, store):
    variant = "grid 1000 on emulator, estimated for H100"
    app = open_page("/live?task=wcc")
    enter(app, {"Graph type": "grid", "Graph size": "1000", "Level": "ecl_cc", "Epsilon": "0.2"})
    click(app, "Start optimization")
    eventually(lambda: "ecl_cc.cu" in {each.entry for each in store.results.of_job(1)}, 240)
    assert "Job 1 stopped after" in text_of(after_its_jobs(click(rerun(app), "Stop"), store))
    assert re.fullmatch(r"[\d,.]+ µs, estimated", app.metric[0].value)
    assert any("ecl_cc.cu" in each.proto.json for each in app.get("bidi_component"))
    assert store.results.fastest("wcc", variant, 1)
    assert "ECL-CC" in str(charts_of(enter(app, {"Chart": "Comparison"}))["Comparison chart"])
    assert not button_of(app, "Compare all 5 examples").disabled
    after_its_jobs(click(enter(app, {"Chart": "Runtimes"}), "Profile baselines"), store)
    assert "SciPy (cpu)" in str(charts_of(app)["Runtime comparison"])

    chosen, label = literal("my graph.txt"), option_named(WccOptions, "graph").help
    upload(app, label, "my graph.txt", b"1 2\n2 x\n")
    assert literal("my graph.txt, line 2") in app.error[0].value
    click(app, chosen)  # It stays chosen, as naming its format may be all that it needs.
    read = "my graph.txt, read as an edge list: vertices 5, edges 3, components 2"
    assert read in text_of(upload(app, label, "my graph.txt", b"1 2\n2 3\n8 9\n"))
    after_its_jobs(click(app, "Evaluate"), store)
    assert re.search("An estimated.*atomics", text_of(app), re.S)
    assert store.results.newest("wcc", variant, 9)[0].job_id == 1
    assert button_of(open_page(f"/live?{urlencode(app.query_params, True)}"), chosen)


@pytest.mark.slow
def test_a_refusal_outlives_the_rerun_that_follows_it(page, serve, warm_home):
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
