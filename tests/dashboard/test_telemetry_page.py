"""Hardware Telemetry, with a real worker to read the hardware."""

import re

import pandas as pd
import pytest

from dashboard.telemetry.figures import with_gaps
from tests.backend.telemetry.fake import build_fake_nvml
from tests.helpers import eventually, running_worker, submit
from tests.pages import charts_of, open_page, rerun, text_of


def has_been_read(store, seconds):
    devices = [each.id for each in store.telemetry.devices()]
    return len({row["at"] for row in store.telemetry.series(devices, 0, 1)}) >= seconds


@pytest.mark.slow
def test_with_no_gpu_it_says_so_and_shows_the_host(store, tmp_path, monkeypatch):
    (tmp_path / "libnvidia-ml.so.1").write_text("This one does not load.")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    with running_worker():
        eventually(lambda: has_been_read(store, 2))
        app = open_page("/telemetry")
    assert "No NVIDIA GPU or driver was found" in text_of(app)
    assert re.fullmatch(r"\d+%", app.metric[0].value)
    assert charts_of(app)["CPU busy (%)"]["data"]
    assert "H100" not in text_of(app)


@pytest.mark.slow
def test_gpus_have_cards_charts_job_bands_and_energy(store, tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(build_fake_nvml(tmp_path).parent))
    with running_worker():
        eventually(lambda: has_been_read(store, 1))
        job = submit(store, "optimize", "vliw", {"seconds": 4, "shape": "3,16,6"})
        eventually(lambda: not store.jobs.get(job.id).state.active)
        app = open_page("/telemetry")
    assert re.search("GPU 7: Fake H100.*132 SMs.*3,352 GB/s", text_of(app), re.S)
    charts = {name.split()[0]: chart for name, chart in charts_of(app).items()}
    assert "power cap" in str(charts["throttling"])
    assert len(charts["power"]["layout"]["shapes"]) == 1
    assert re.search(r"optimize vliw.*[1-9]\d*\.\d\d Wh", app.table[0].value.to_string())
    app.button_group[0].set_value("1 week")
    assert "GPU 7" in str(charts_of(rerun(app)))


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
