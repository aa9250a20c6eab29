"""Hardware Telemetry, in a real browser."""

import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from dashboard.telemetry.figures import with_gaps
from tests.backend.telemetry.fake import build_fake_nvml
from tests.dashboard.locators import headline
from tests.helpers import submit


def chart(page, name):
    return page.get_by_role("figure", name=name)


@pytest.mark.slow
def test_with_no_gpu_it_says_so_and_shows_the_host(page, serve, tmp_path, monkeypatch):
    (tmp_path / "libnvidia-ml.so.1").write_text("This one does not load.")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    with serve() as product:
        page.goto(f"{product.url}/telemetry")
        expect(page.get_by_text("No NVIDIA GPU or driver was found")).to_be_visible()
        expect(headline(page)).to_have_text(re.compile(r"\d+%"))
        expect(chart(page, "CPU busy")).to_contain_text("CPU busy")
        assert "H100" not in page.inner_text("body")


@pytest.mark.slow
def test_gpus_have_cards_charts_job_bands_and_energy(page, serve, store, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build_fake_nvml(tmp_path).parent))
    submit(store, "optimize", "vliw", {"seconds": 4, "shape": "3,16,6"})
    with serve() as product:
        page.goto(f"{product.url}/telemetry")
        expect(
            page.get_by_text(re.compile("GPU 7: Fake H100.*132 SMs.*3,352 GB/s", re.S))
        ).to_be_visible()
        expect(chart(page, "throttling")).to_contain_text("power cap")
        expect(page.get_by_role("row", name="optimize vliw")).to_contain_text(
            re.compile(r"[1-9]\d*\.\d\d Wh")
        )
        assert chart(page, "power").evaluate("chart => chart.layout.shapes.length") == 1
        page.get_by_text("1 week", exact=True).click()
        expect(chart(page, "power")).to_contain_text("GPU 7")


def test_no_line_is_drawn_across_a_silence():
    readings = pd.DataFrame(
        {"device_id": 1, "at": [0, 1, 60, 90, 91], "seconds": [1, 1, 30, 1, 1], "watts": 5}
    )
    assert with_gaps(readings, 1)["watts"].isna().tolist() == [
        False,
        False,
        True,
        False,
        False,
        False,
    ]
