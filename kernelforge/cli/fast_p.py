"""KernelBench's fast_p over a folder of problems, as a table and as a chart."""

from collections.abc import Sequence
from pathlib import Path

from kernelforge.cli.output import print_table, write_whole
from verification.tasks.operators.fast_p import THRESHOLDS, Standing, fast_p

_BAR_WIDTH = 40


def fast_p_of(standings: Sequence[Standing]) -> dict[str, float]:
    return {f"{p:g}": fast_p(standings, p) for p in THRESHOLDS}


def print_fast_p(standings: Sequence[Standing]) -> None:
    shares = fast_p_of(standings).items()
    rows = ((p, f"{share:.0%}", "#" * round(_BAR_WIDTH * share)) for p, share in shares)
    print()
    print_table(("p", "fast_p", f"of {len(standings):,} problems"), rows)
    if unjudged := sum(not each.is_evaluated for each in standings):
        print(f"Not evaluated: {unjudged:,} of them, so the true shares may be higher.")


def plot_fast_p(standings: Sequence[Standing], path: Path) -> None:
    import pandas as pd

    from dashboard.figures import fast_p_figure

    figure = fast_p_figure(pd.DataFrame(standings)).update_layout(template="plotly_white")
    write_whole(path, figure.to_html(include_plotlyjs=True).encode())
