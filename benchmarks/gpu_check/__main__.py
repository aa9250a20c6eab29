"""Runs the hardware checks. Each argument chooses those whose names contain it."""

import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks.gpu_check.operators import operator_checks
from benchmarks.gpu_check.row import RESULTS, Row
from benchmarks.gpu_check.search import search_checks
from benchmarks.gpu_check.training import training_checks
from benchmarks.gpu_check.wcc import WccChecks
from verification.cuda.gpu import find_gpu
from verification.sandbox import confinement

_REPORT = RESULTS / "gpu-check.txt"
_AT_ONCE = 8
_checks: dict[str, Callable[[], Row]] = {}
"""The pool's processes inherit it."""


def main(words: Sequence[str]) -> None:
    gpu, started = find_gpu(), time.monotonic()
    RESULTS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        groups = {
            "operators": operator_checks(cache),
            "wcc": WccChecks(cache, gpu).all(),
            "training": training_checks(gpu),
            "search": search_checks(),
        }
        named = ((f"{group}: {x}", check) for group, each in groups.items() for x, check in each)
        _checks.update(each for each in named if any(x in each[0] for x in words or [""]))
        if not _checks:
            sys.exit(f"No check has such a name. The groups are {', '.join(groups)}.")
        alone = [name for name in _checks if name.startswith("search")]
        with ProcessPoolExecutor(min(_AT_ONCE, os.cpu_count() or 1), get_context("fork")) as pool:
            rows = list(pool.map(_run, (name for name in _checks if name not in alone)))
        rows += map(_run, alone)
    where = f"Driver {gpu.driver}" if gpu else "No GPU was found, so nothing ran on hardware"
    title = f"{where}; sandbox {confinement().label}; {time.monotonic() - started:.0f} s"
    table = Table("Check", "Emulator", gpu.name if gpu else "GPU", "", title=title)
    for name, row in zip(_checks, rows, strict=True):
        table.add_row(name, row.emulator, row.gpu, row.outcome)
    console = Console(width=140, markup=False, record=True)
    console.print(table)
    console.save_text(str(_REPORT))
    print(f"To report a fault, attach {_REPORT}")
    sys.exit(not all(row.ok for row in rows))


def _run(name: str) -> Row:
    began = time.monotonic()
    try:
        row = _checks[name]()
    except Exception:  # The other rows still tell.
        row = Row("", traceback.format_exc(limit=-4), False)
    seconds = time.monotonic() - began
    print(f"{row.outcome:<8}{name} ({seconds:.0f} s): {row.gpu}", file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    main(sys.argv[1:])
