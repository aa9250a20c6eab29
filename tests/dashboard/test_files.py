"""The addresses of stored files."""

import io
import zipfile

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient
from streamlit.testing.v1.util import patch_config_options

from backend.recordings.reading import import_recording
from dashboard.files import ROUTES, key_for
from storage.records import HOST, JobState
from tests.dashboard.test_selections import record, search


@pytest.fixture
def get(store):
    with TestClient(Starlette(routes=ROUTES), "http://127.0.0.1") as client:
        yield lambda address, **more: client.get(f"/files/{address}", **more)


def test_a_file_stays_at_its_address_and_is_never_a_page(store, get):
    store.artifacts.attach(search(store), "a b/<x>.html", b"<script>")
    for _ in range(3):
        found = get("jobs/1/artifacts/a b/<x>.html")
        assert (found.content, found.headers["content-type"]) == (
            b"<script>",
            "application/octet-stream",
        )
    assert found.headers["content-disposition"] == "attachment; filename*=UTF-8''%3Cx%3E.html"
    with patch_config_options({"server.allowedHosts": ["127.0.0.1"]}):
        assert get("jobs/1/report", headers={"host": "another.example"}).status_code == 403


@pytest.mark.parametrize(
    "address",
    [
        "jobs/9/report",
        f"jobs/{2**70}/report",
        "jobs/1/artifacts/..%2F..%2Fkernelforge.db",
        "jobs/1/model/kernelforge.db",
        "jobs/1/recording/with-code/guess",
        "candidates/1/exports/none",
        "candidates/1/trace",
        "candidates/1/counterexample",
        "adapters/..",
        "readings/300/nowhere",
    ],
)
def test_nothing_else_is_served(store, get, address):
    record(store, job := search(store), 500)
    store.jobs.end(job, JobState.FINISHED)
    assert get(address).status_code == 404


def test_a_recording_leaves_code_out_if_asked_and_is_imported_once_in_its_own_state(store, get):
    record(store, job := search(store), 500)
    store.jobs.end(job, JobState.STOPPED)
    whole, bare = (
        get(f"jobs/1/recording/{x}-code/{key_for(1)}").content for x in ("with", "without")
    )
    archive = zipfile.ZipFile(io.BytesIO(bare))
    assert b"left out of this recording" in b"".join(map(archive.read, archive.namelist()))
    imported = [import_recording(store, io.BytesIO(x), "a.forge") for x in (whole, whole, bare)]
    assert [(each.id, each.state) for each in imported] == [(n, "stopped") for n in (2, 2, 3)]


def test_readings_come_as_one_table(store, get):
    device, now = store.telemetry.register("box", HOST, {}), int(store.telemetry.now())
    for age, load in ((50_000, 10), (5, 20)):
        store.telemetry.add(now - age, {device: {"utilization": load}})
    header, *rows = get("readings/86400/box").content.decode("utf-8-sig").splitlines()
    assert header.startswith('"time","device","seconds","utilization"')
    assert [each.split(",")[3] for each in rows] == ['"10.0"', '"20.0"']
