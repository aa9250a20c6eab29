"""Runs and times the real command."""

import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.product import KERNELFORGE, environment_for

REPEATS = 7


def run_command(home: Path, *arguments: str) -> bytes:
    command, environment = [KERNELFORGE, *arguments], environment_for(home)
    return subprocess.run(command, env=environment, capture_output=True, check=True).stdout


def median_seconds(work: Callable[[], object], pause: float = 0) -> float:
    """The first run only warms up."""
    times = []
    for _ in range(1 + REPEATS):
        time.sleep(pause)
        times.append(seconds_of(work))
    return statistics.median(times[1:])


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
