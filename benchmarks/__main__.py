"""Prints each figure beside its target, and exits with 1 if one is missed."""

import os
import platform
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks.measurements import measure_everything


def main() -> None:
    table = Table(
        "What",
        "Measured",
        "Target",
        "",
        title=f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}",
    )
    console, missed = Console(width=110), False
    with tempfile.TemporaryDirectory() as folder:
        for figure in measure_everything(Path(folder)):
            missed |= not figure.met
            value, limit = (
                f"{round(number, 2):,g} {figure.unit}" for number in (figure.value, figure.limit)
            )
            print(f"{figure.name}: {value}", file=sys.stderr)
            target = f"{'at least' if figure.more_is_better else 'under'} {limit}"
            table.add_row(figure.name, value, target, "met" if figure.met else "MISSED")
    console.print(table)
    sys.exit(missed)


if __name__ == "__main__":
    main()
