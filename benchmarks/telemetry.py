"""What the sampler costs, with eight GPUs behind a fake of NVIDIA's library."""

import ctypes
import pkgutil
import random
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import pynvml
from sqlalchemy import insert

from backend.telemetry.sampler import Sampler
from benchmarks.figure import Figure
from storage.queries.telemetry import THINNING
from storage.records import HOST
from storage.schema import LEVELS, SPIKES, readings
from storage.store import Store

_SAMPLED_SECONDS, _WEEK, _GPUS = 30, 7 * 86_400, 8


def measure_telemetry(folder: Path) -> Iterator[Figure]:
    store, ending = Store(folder / "telemetry"), threading.Event()
    library = pkgutil.resolve_name("tests.backend.telemetry.fake:build_fake_nvml")(folder)
    pynvml.nvmlLib = ctypes.CDLL(str(library))
    threading.Timer(_SAMPLED_SECONDS, ending.set).start()
    started = time.thread_time()
    Sampler(store).run(ending)
    share = 100 * (time.thread_time() - started) / _SAMPLED_SECONDS
    yield Figure("The sampler, on 8 GPUs", share, 1, "% of a core")

    fill_a_week(store := Store(folder / "week"))
    store.database.close()
    size = sum(file.stat().st_size for file in store.home.glob("kernelforge.db*"))
    yield Figure("A week's readings of 8 GPUs", size / 2**20, 200, "MB")


def fill_a_week(store: Store) -> list[int]:
    """Up to now, as thinning leaves it. Returns the devices."""
    (age, step), chance, now = THINNING[0], random.Random(0), int(time.time())
    times = [(at, step) for at in range(now - _WEEK, now - age, step)]
    times += [(at, 1) for at in range(now - age, now)]
    unknown = dict.fromkeys(
        ("architecture", "sm", "multiprocessors", "mig", "bytes_per_second", "driver")
    )
    cards = {f"GPU-{index}": unknown | {"index": index, "name": "Card"} for index in range(_GPUS)}
    cards[HOST] = {"name": "Linux", "cores": 64}
    devices = [store.telemetry.register("box", key, card) for key, card in cards.items()]
    with store.database.write() as connection:
        for device in devices:
            rows = [
                {"device_id": device, "at": at, "seconds": seconds, "throttle": 4}
                | {name: chance.random() for name in (*LEVELS, "joules")}
                | {name: 1 + chance.random() if seconds > 1 else None for name in SPIKES.values()}
                for at, seconds in times
            ]
            connection.execute(insert(readings), rows)
    return devices
