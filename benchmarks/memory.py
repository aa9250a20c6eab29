"""Whether the dashboard's memory stays flat while people come, watch and go."""

import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.large_store import LargeStore
from benchmarks.product import running_product
from benchmarks.viewer import watching

_MINUTES, _SETTLING_MINUTES, _COMPARED_MINUTES = 30, 5, 5


def measure_memory(home: Path) -> Iterator[Figure]:
    large, megabytes = LargeStore(home, 100_000), []
    with (
        running_product(home) as product,
        large.at_work(3),
        watching(product.url, ["live", "", "telemetry"]),
    ):
        for _ in range(_MINUTES):
            with watching(product.url, ["jobs", "training"]):
                time.sleep(60)
            megabytes.append(product.dashboard.memory_info().rss / 2**20)
    early = statistics.median(megabytes[_SETTLING_MINUTES:][:_COMPARED_MINUTES])
    late = statistics.median(megabytes[-_COMPARED_MINUTES:])
    yield Figure("The dashboard's memory, once it has settled", early, None, "MB")
    yield Figure(f"Its growth by minute {_MINUTES}", 100 * (late / early - 1), 5, "%")
