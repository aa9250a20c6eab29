"""A folder of problems: its files, and KernelBench's fast_p over their results."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from backend.catalog import resolve_task
from kernelforge.cli.files import write_whole
from kernelforge.cli.output import print_table
from verification.core.errors import InputError
from verification.core.options import read_options
from verification.tasks.operators.fast_p import THRESHOLDS, Standing, fast_p
from verification.tasks.operators.options import TASK, ProblemSource, sizes_in

_BAR_WIDTH = 40


def problems_in(folder: Path) -> list[Path]:
    """In the order of their numbers, as KernelBench names them."""
    found = [path for path in folder.glob("*.py") if not path.name.startswith(("_", "."))]
    if not found:
        raise InputError(f"there is no problem (a .py file) in {folder}")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(9), path.name))


def with_own_sizes(problem: str, settings: Mapping[str, object]) -> dict[str, object]:
    """Among several problems, each takes those of --set's constants that it has."""
    from verification.tasks.operators.problem import Problem

    task, resolved = resolve_task(problem, settings)
    if task != TASK:
        return dict(settings)
    source = read_options(ProblemSource, resolved)
    constants = {}
    with suppress(InputError):  # Its own run will say what is wrong with it.
        constants = Problem.of(ProblemSource(source.example, source.problem_file)).constants
    own = [f"{name}={value}" for name, value in sizes_in(source.set).items() if name in constants]
    return {**settings, "set": ",".join(own) or None}


def refuse_unknown_sizes(problems: Sequence[str], settings: Mapping[str, object]) -> None:
    asked = sizes_in(read_options(ProblemSource, settings).set)
    taken = (
        with_own_sizes(each, settings)["set"] for each in problems if each not in ("vliw", "wcc")
    )
    if unknown := asked.keys() - {name for each in taken for name in sizes_in(str(each or ""))}:
        raise InputError(f"no problem has a constant {min(unknown)} to set")


def fast_p_of(standings: Sequence[Standing]) -> dict[str, float]:
    return {f"{p:g}": fast_p(standings, p) for p in THRESHOLDS}


def print_fast_p(standings: Sequence[Standing]) -> None:
    shares = fast_p_of(standings).items()
    rows = ((p, f"{share:.0%}", "#" * round(_BAR_WIDTH * share)) for p, share in shares)
    print()
    print_table(("p", "fast_p", f"of {len(standings):,} problems"), rows)


def plot_fast_p(standings: Sequence[Standing], path: Path) -> None:
    import pandas as pd

    from dashboard.figures import fast_p_figure

    figure = fast_p_figure(pd.DataFrame(standings)).update_layout(template="plotly_white")
    write_whole(path, figure.to_html(include_plotlyjs=True).encode())
