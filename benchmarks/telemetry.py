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
from storage.schema import LEVELS, readings
from storage.store import Store
from storage.telemetry import THINNING

_SAMPLED_SECONDS, _WEEK, _DEVICES = 30, 7 * 86_400, 9


def measure_telemetry(folder: Path) -> Iterator[Figure]:
    store, ending = Store(folder / "telemetry"), threading.Event()
    library = pkgutil.resolve_name("tests.backend.telemetry.fake:build_fake_nvml")(folder)
    pynvml.nvmlLib = ctypes.CDLL(str(library))
    threading.Timer(_SAMPLED_SECONDS, ending.set).start()
    started = time.thread_time()
    Sampler(store).run(ending)
    share = 100 * (time.thread_time() - started) / _SAMPLED_SECONDS
    yield Figure("The sampler, on 8 GPUs", share, 1, "% of a core")

    # Writing a week second by second would take a week's transactions, so it is written thinned.
    (age, step), chance = THINNING[0], random.Random(0)
    times = [(at, step) for at in range(0, _WEEK - age, step)]
    times += [(at, 1) for at in range(_WEEK - age, _WEEK)]
    with store.database.write() as connection:
        for device in range(1, _DEVICES + 1):
            rows = [
                {"device_id": device, "at": at, "seconds": seconds, "throttle": 4}
                | {name: chance.random() for name in (*LEVELS, "joules")}
                for at, seconds in times
            ]
            connection.execute(insert(readings), rows)
    store.database.close()
    size = sum(file.stat().st_size for file in store.home.glob("kernelforge.db*"))
    yield Figure("A week's readings of 8 GPUs", size / 2**20, 200, "MB")
