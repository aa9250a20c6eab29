"""Hardware Telemetry, with a real worker to read the hardware."""

import re
from datetime import datetime

import pandas as pd
import pytest

from dashboard.telemetry.figures import time_axis, with_gaps
from tests.backend.telemetry.fake import build_fake_nvml
from tests.helpers import eventually, running_worker, submit
from tests.pages import charts_of, open_page, rerun, text_of


def table_of(app):
    (table,) = (x.proto.body for x in app.get("html") if 'class="devices"' in x.proto.body)
    return table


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
        overview = text_of(open_page("/"))
    first, second = table_of(app).split("<tr")[2:4]
    assert re.search(r"trouble.*132 SMs.*3,352 GB/s.*GPU 7.*70%.*67 °C.*power cap, heat", first)
    assert re.search(r'class="".*GPU 0.*2\.0 of 80 GB.*300 W.*1,980 MHz.*ok.* 1<', second)
    assert re.search(r"throttling.*GPU 7: power cap, heat \(hardware\), at 67 °C", overview, re.S)
    charts = {name.split()[0]: chart for name, chart in charts_of(app).items()}
    rows = charts["throttling"]["layout"]["yaxis"]["ticktext"]
    assert rows == ["GPU 7: power cap", "GPU 7: heat (hardware)"]
    assert len(charts["power"]["layout"]["shapes"]) == 1
    assert re.search(r"optimize vliw.*[1-9]\d*\.\d\d Wh", app.table[0].value.to_string())
    app.button_group[0].set_value("1 week")
    assert "GPU 7" in str(charts_of(rerun(app)))
    assert "readings/604800/" in str([each.proto.body for each in app.get("html")])
    assert open_page("/telemetry?window=1+day").button_group[0].value == "1 day"


def test_a_gpu_is_in_use_only_by_those_of_a_workers_jobs_that_can_use_it(store):
    submit(store, "optimize", "vliw", {})
    store.jobs.claim(["optimize"], "box:10")
    submit(store, "optimize", "wcc", {})
    store.jobs.amend(store.jobs.claim(["optimize"], "box:10"), {"gpu_model": "H100 (sm_90)"})
    facts = "architecture", "sm", "multiprocessors", "mig", "bytes_per_second", "driver", "name"
    processes = [
        {"pid": 11, "name": "python", "ancestors": [10]},
        {"pid": 20, "name": "blender", "ancestors": []},
    ]
    card = dict.fromkeys(facts) | {"index": 0, "processes": processes}
    gpu = store.telemetry.register("box", "GPU-0", card)
    store.telemetry.add(int(store.telemetry.now()) + 60, {gpu: {"utilization": 50}})
    assert "<td>job 2 (optimize wcc), blender 20</td>" in table_of(open_page("/telemetry"))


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


def test_jobs_that_begin_together_do_not_share_a_place_for_their_names():
    start, end = datetime(2030, 1, 1), datetime(2030, 1, 2)
    bands = pd.DataFrame({"job_id": [1, 2, 3], "start": start, "end": end})
    labels = [each["label"] for each in time_axis(bands, (start, end))["shapes"]]
    named = [(each["text"], each["textposition"]) for each in labels if each["text"]]
    assert named == [("job 1", "top left"), ("job 2", "bottom left")]
