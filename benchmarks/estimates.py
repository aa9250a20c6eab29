"""The estimate against an H100's times, and how long a profile and a search on it take."""

import csv
import json
import math
import statistics
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from backend.runtime.executor import usable_cores
from benchmarks.commands import run_command
from benchmarks.figure import Figure
from verification.check.options import CheckOptions
from verification.check.program import read_program
from verification.check.run import check_program

TIMINGS = Path(__file__).with_name("timings")
_STARTER = Path(__file__).parents[1] / "verification/tasks/operators/starters/gemm_cuda.py"
_LARGE = "--set", "M=4096,K=4096,N=4096"
# So short a limit makes a large launch run only its sampled blocks.
_PROFILE = CheckOptions(no_races=True, profile=True, seconds=20)


def recorded() -> list[dict[str, str]]:
    """What an H100 measured for each variant and size."""
    return list(csv.DictReader((TIMINGS / "h100.csv").read_text().splitlines()))


def estimate_of(cache: Path, row: Mapping[str, str]) -> Mapping[str, Any]:
    program = read_program(
        [TIMINGS / f"{row['program']}.cu"], (), (), [row["variant"], row["size"]]
    )
    result = check_program(program, _PROFILE, cache)
    assert result.estimate, result
    return result.estimate


def measure_estimates(home: Path) -> Iterator[Figure]:
    rows, errors = recorded(), []
    with ProcessPoolExecutor(usable_cores()) as processes:
        for row, found in zip(
            rows, processes.map(partial(estimate_of, home / "cache"), rows), strict=True
        ):
            ratio = found["estimated_microseconds"] / float(row["microseconds"])
            errors.append(abs(math.log2(ratio)))
            if errors[-1] > 1:
                print("{program} {variant} {size}:".format(**row), f"{ratio:.2f}×", file=sys.stderr)
    within = 100 * sum(each <= 1 for each in errors) / len(errors)
    yield Figure("Estimates within 2× of an H100's times", within, 90, "%", more_is_better=True)
    yield Figure("Their median error", 2 ** statistics.median(errors), 1.5, "×")

    run_command(home, "eval", "gemm", str(_STARTER))
    started = time.monotonic()
    first = json.loads(run_command(home, "eval", "gemm", str(_STARTER), *_LARGE, "--json"))
    yield Figure("A verdict with a profile at 4096³", time.monotonic() - started, 20)
    search = "optimize", "gemm", "--from", str(_STARTER), *_LARGE, "--seconds", "120", "--json"
    best = json.loads(run_command(home, *search))["best"]
    before, after = (each["metrics"]["estimated_microseconds"] for each in (first, best))
    yield Figure(
        "optimize gemm: the estimate's gain", before / after, 1.05, "×", more_is_better=True
    )
