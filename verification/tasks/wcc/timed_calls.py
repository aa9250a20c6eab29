"""The calls that are timed on a GPU. A candidate and the presets get the same ones."""

from collections.abc import Iterable

import numpy as np

from verification.tasks.wcc.case import Case
from verification.tasks.wcc.device import Run
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.inputs import TIMED

ROUNDS = 4
"""Each is a process of its own."""
WARM_UPS, TIMED_CALLS = 3, 6


def timed_round(graph: Graph, seed: int, number: int) -> list[Case]:
    """Warm-ups, timed calls, and one in which each kernel is timed, which slows the call down.

    Each call has its vertices rotated anew, so that no earlier answer fits it.
    """
    rng, count = np.random.default_rng([seed, number]), WARM_UPS + TIMED_CALLS + 1
    return [
        Case(
            graph.renumbered(np.roll(np.arange(graph.vertices), rng.integers(graph.vertices))),
            TIMED,
            f"timed call {number * count + call + 1}",
            seed=int(rng.integers(2**32)),
            timed=True,
            counts=call == count - 1,
        )
        for call in range(count)
    ]


def call_microseconds(runs: list[Run]) -> list[float]:
    """Of one round."""
    return _microseconds(runs[WARM_UPS:-1], "call_nanoseconds")


def kernel_microseconds(runs: list[Run]) -> list[float]:
    return _microseconds(runs[-1:], "kernel_nanoseconds")


def _microseconds(runs: Iterable[Run], counter: str) -> list[float]:
    return [run.counters[counter] / 1000 for run in runs]
