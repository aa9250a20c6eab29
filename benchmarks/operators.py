"""How soon an operator is judged, and whether its times can be believed."""

import json
from collections.abc import Iterator
from functools import partial
from importlib import resources
from pathlib import Path

from benchmarks.commands import median_seconds, run_command
from benchmarks.figure import Figure

_FUSED = "gemm_bias_relu"


def measure_operators(home: Path) -> Iterator[Figure]:
    starter = str(
        resources.files("verification.tasks.operators") / "starters" / "softmax_triton.py"
    )
    evaluation = partial(run_command, home, "eval", "softmax", starter)
    yield Figure("eval softmax, in Triton's interpreter", median_seconds(evaluation), 5)

    itself = json.loads(run_command(home, "baselines", _FUSED, "--json"))["against_itself"]
    yield Figure("The reference against itself: the interval's low end", itself["low"], 1.0001, "×")
    yield Figure("The same: its high end", itself["high"], 1, "×", more_is_better=True)

    best = str(home / "best.py")
    run_command(home, "optimize", _FUSED, "--seconds", "120", "--out", best)
    # Timed anew, as the best of several noisy results is too good on average.
    low, _ = json.loads(run_command(home, "eval", _FUSED, best, "--json"))["metrics"][
        "speedup_interval"
    ]
    yield Figure(f"optimize {_FUSED}: the speedup's low end", low, 1.05, "×", more_is_better=True)
