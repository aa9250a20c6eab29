"""The sampler, through the real pynvml, over a fake of NVIDIA's library."""

import ctypes
import threading
import time

import psutil
import pynvml
import pytest

from backend.telemetry.sampler import Sampler
from tests.backend.telemetry.fake import build_fake_nvml
from tests.helpers import eventually


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Sets one of the fake's variables."""
    library = ctypes.CDLL(str(build_fake_nvml(tmp_path)))
    monkeypatch.setattr(pynvml, "nvmlLib", library)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
    return lambda name, value: setattr(ctypes.c_int.in_dll(library, name), "value", value)


def by_key(store, step=1):
    keys = {each.id: each.key for each in store.telemetry.devices()}
    rows = store.telemetry.series(keys, 0, step)
    return {
        key: [row for row in rows if row["device_id"] == number] for number, key in keys.items()
    }


def test_eight_gpus_are_read_and_what_one_lacks_is_a_gap(store, driver):
    Sampler(store).sample(time.time())
    cards, rows = {each.key: each.card for each in store.telemetry.devices()}, by_key(store)
    assert len(cards) == 9
    assert cards["GPU-0"] == {
        "index": 0,
        "name": "Fake H100",
        "architecture": "Hopper",
        "sm": 90,
        "multiprocessors": 132,
        "memory_bytes": 80 << 30,
        "bytes_per_second": pytest.approx(3.35e12, 0.01),
        "driver": "580.1",
        "mig": False,
        "processes": [{"pid": 1, "name": psutil.Process(1).name(), "ancestors": []}],
    }
    (idle,), (mig,), (shared,), (hot,) = (rows[f"GPU-{index}"] for index in (0, 1, 2, 7))
    assert (idle["utilization"], idle["sent_bytes_per_second"], idle["throttle"]) == (0, 0, 0)
    assert (idle["watts"], idle["sm_megahertz"], idle["received_bytes_per_second"]) == (
        300,
        1980,
        1_024_000,
    )
    assert (cards["GPU-1"]["mig"], mig["utilization"], mig["memory_bytes"], mig["celsius"]) == (
        True,
        None,
        None,
        61,
    )
    assert (cards["GPU-2"]["memory_bytes"], shared["memory_bytes"], shared["utilization"]) == (
        None,
        None,
        20,
    )
    assert hot["throttle"] == 0x44
    assert (rows["host"][0]["memory_bytes"] > 0, rows["host"][0]["watts"]) == (True, None)


@pytest.mark.parametrize(
    ("variable", "lost", "back", "others"), [("lost_gpu", 3, -1, 5), ("has_driver", 0, 1, 3)]
)
def test_a_lost_gpu_or_driver_is_a_gap_until_it_is_back(
    store, driver, variable, lost, back, others
):
    sampler, start = Sampler(store), time.time()
    for second, value in ((0, back), (1, lost), (61, lost), (122, back), (123, back)):
        driver(variable, value)
        sampler.sample(start + second)
    counts = {key: len(rows) for key, rows in by_key(store).items()}
    assert (counts["GPU-3"], counts["GPU-4"], counts["host"]) == (3, others, 5)
    lost_ones = [each.subject for each in store.alerts.newest(9) if each.kind == "lost GPU"]
    assert any(each.endswith("GPU 3") for each in lost_ones)


def test_with_no_driver_only_the_host_is_read(store, driver):
    driver("has_driver", 0)
    Sampler(store).sample(time.time())
    assert list(by_key(store)) == ["host"]


def test_of_two_samplers_one_samples_and_the_other_takes_over(store, monkeypatch):
    samplers, endings, sampled = (
        [Sampler(store), Sampler(store)],
        [threading.Event(), threading.Event()],
        [],
    )
    monkeypatch.setattr(
        Sampler, "sample", lambda sampler, _: sampled.append(samplers.index(sampler)) or 1 / 0
    )
    threads = [
        threading.Thread(target=each.run, args=(ending,))
        for each, ending in zip(samplers, endings, strict=True)
    ]
    for thread in threads:
        thread.start()
    try:
        eventually(lambda: len(sampled) >= 2)
        (first,) = set(sampled)
        endings[first].set()
        eventually(lambda: 1 - first in sampled)
    finally:
        for ending, thread in zip(endings, threads, strict=True):
            ending.set()
            thread.join()
