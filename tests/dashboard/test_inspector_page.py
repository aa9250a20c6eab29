"""The Inspector, in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from benchmarks.compiler import point_at_a_cycle, zoom_until_slots_show
from tests.dashboard.locators import button
from tests.helpers import LOOP

pytestmark = pytest.mark.slow


def test_a_long_run_zooms_to_its_slots_beside_a_search(page, serve, kernelforge, tmp_path, store):
    (tmp_path / "loop.py").write_text(LOOP)
    kernelforge("eval", "vliw", "loop.py")
    kernelforge("optimize", "vliw", "--shape", "3,32,4", "--seconds", "4")
    with serve() as product:
        page.goto(f"{product.url}/inspector?candidate=1")
        expect(page.get_by_role("heading", name="Packing binds")).to_contain_text("120,594 cycles")
        heat = page.get_by_role("figure", name="Engines by cycle")
        point_at_a_cycle(page, heat)
        expect(heat).to_contain_text("Zoom in for its slots")
        zoom_until_slots_show(page, heat)
        point = point_at_a_cycle(page, heat)
        expect(heat).to_contain_text(re.compile(r"cycle [\d,]+, bundle \d+alu: \d of 12 slots"))
        page.mouse.dblclick(*point, delay=300)  # As late as a busy machine hands them to the page.
        expect(heat).to_contain_text("100,000")

        best = store.results.best_of_job(2)
        page.goto(f"{product.url}/inspector?candidate={best.candidate_id}&beside=1")
        expect(page.get_by_role("figure", name="Lower bounds")).to_contain_text(
            [f"{best.objective:,.0f}", "120,594"]
        )
        expect(page.get_by_role("figure", name="Passes")).to_contain_text("vectorize")
        with page.expect_download() as download:
            button(page, "Trace for Perfetto").first.click()
        events = json.loads(download.value.path().read_text())["traceEvents"]
        assert max(each.get("ts", 0) for each in events) == best.objective - 1
