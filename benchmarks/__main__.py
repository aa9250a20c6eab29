"""Prints each figure beside its target, and exits with 1 if one is missed.

Its arguments name the groups to measure. Without any, all are.
"""

import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks.figure import Figure

GROUPS = (
    "basics",
    "compiler",
    "training",
    "agent",
    "wcc",
    "check",
    "telemetry",
    "explorer",
    "operators",
    "mutants",
    "estimates",
    "machine_faults",
    "stage",
    "cluster",
    "scale",
    "viewers",
    "endurance",
    "memory",
)


def main(groups: list[str]) -> None:
    if unknown := set(groups) - set(GROUPS):
        sys.exit(f"there is no group {min(unknown)}; choose from: {', '.join(GROUPS)}")
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    table, missed = Table("What", "Measured", "Target", "", title=machine), False
    for group in groups or GROUPS:
        measure = pkgutil.resolve_name(f"benchmarks.{group}:measure_{group}")
        with tempfile.TemporaryDirectory() as folder:
            for figure in measure(Path(folder)):
                missed |= not figure.met
                print("{}: {}".format(*_row(figure)), file=sys.stderr)
                table.add_row(*_row(figure))
    Console(width=120).print(table)
    sys.exit(missed)


def _row(figure: Figure) -> tuple[str, ...]:
    value = f"{round(figure.value, 3):,g} {figure.unit}"
    if figure.limit is None:
        return figure.name, value
    target = f"{'at least' if figure.more_is_better else 'under'} {figure.limit:,g} {figure.unit}"
    return figure.name, value, target, "met" if figure.met else "MISSED"


if __name__ == "__main__":
    main(sys.argv[1:])
