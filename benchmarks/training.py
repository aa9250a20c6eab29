"""`train vliw` on the CPU, with three seeds. It downloads the model if it is not cached."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from backend.training.summary import of_stage
from benchmarks.commands import run_command
from benchmarks.figure import Figure
from storage.records import Stage
from storage.store import Store

_TARGET_CYCLES, _TARGET_MINUTES = 1363, 30


def measure_training(folder: Path) -> Iterator[Figure]:
    reached = 0
    for seed in ("1", "2", "3"):
        started = time.monotonic()
        run_command(folder / seed, "train", "vliw", "--preset", "cpu", "--seed", seed)
        minutes = (time.monotonic() - started) / 60
        store = Store(folder / seed)
        with closing(store.database):
            greedy = of_stage(store.runs.steps(1), Stage.FINAL)
        first, last = (greedy[at].metrics.get("best", float("inf")) for at in (0, -1))
        yield Figure(f"Seed {seed}: the warm start's greedy plan", first, None, "cycles")
        yield Figure(f"Seed {seed}: the last, at step {greedy[-1].number}", last, None, "cycles")
        yield Figure(f"Seed {seed}: the whole run", minutes, None, "minutes")
        reached += last < _TARGET_CYCLES <= first and minutes < _TARGET_MINUTES
    yield Figure("Seeds that learn to meet the target", reached, 2, "of 3", more_is_better=True)
