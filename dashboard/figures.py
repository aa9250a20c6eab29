"""Figures, as pure functions of a DataFrame. The page adds the template, light or dark."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from verification.core.objective import Objective
from verification.tasks.operators.fast_p import THRESHOLDS, Standing, fast_p

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, SKY, ORANGE, GREY = "#2286C3", "#56B4E9", "#D55E00", "#8A94A0"
SERIES_COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", SKY, GREY, "#B8A800")


def progress_figure(
    results: pd.DataFrame, objective: Objective, *, as_speedup: bool = False
) -> go.Figure:
    """Correct candidates and the best so far, from `time`, `objective` and `candidate_id`."""
    baseline = objective.baseline or math.nan

    correct = results.dropna(subset="objective")
    best = correct["objective"].cummin()
    improves = best.ne(best.shift())
    steps = correct[improves]
    dots = correct[~improves]
    hover = "%{y:,.2f}×" if as_speedup else f"%{{y:,}} {objective.unit}"
    hover += "<br>candidate %{customdata}<extra></extra>"

    def trace(name: str, rows: pd.DataFrame, **looks: object) -> dict[str, object]:
        values = rows["objective"].to_numpy()
        points = {"x": rows["time"].to_numpy(), "y": baseline / values if as_speedup else values}
        numbers = rows["candidate_id"].to_numpy()
        return {"name": name, **points, "customdata": numbers, "hovertemplate": hover, **looks}

    # The line runs on to the newest result, without a marker there.
    line = pd.concat([steps, steps.tail(1).assign(time=results["time"].max())])
    faint = {"color": SKY, "size": 7, "opacity": 0.5}
    traces = [
        trace("other correct candidates", dots, mode="markers", marker=faint),
        trace(
            "best so far",
            line,
            mode="lines+markers",
            line={"color": BLUE, "width": 4, "shape": "hv"},
            marker={"size": [10] * len(steps) + [0], "opacity": 1, "line": {"width": 0}},
        ),
    ]
    marks = []
    for name, value, colour in (
        ("baseline", objective.baseline, GREY),
        ("target", objective.target, ORANGE),
    ):
        if value:
            level = baseline / value if as_speedup else value
            text = f"{name}<br>{level:,.4g}×" if as_speedup else f"{name}<br>{value:,}"
            marks.append((level, text, colour))
    xaxis = {"title": {"text": "time of day"}, "type": "date", "visible": not results.empty}
    if pd.api.types.is_numeric_dtype(results["time"]):
        xaxis = {"title": {"text": "time since the run began (s)"}, "rangemode": "tozero"}
    quantity = "speedup over the baseline (×)" if as_speedup else objective.unit
    yaxis = {
        "title": {"text": f"{quantity}, log scale"},
        "type": "log",
        "tickformat": ",~r",
        "minorloglabels": "complete",
        "nticks": 4,  # With more, a tall chart labels every digit and the labels collide.
    }
    return quick_figure(traces, xaxis=xaxis, yaxis=yaxis, showlegend=True, **levels_marked(marks))


def comparison_figure(entries: pd.DataFrame, objective: Objective) -> go.Figure:
    """`entries` has `label`, `objective` and `measured`; a mark to beat is not measured."""
    entries = entries.sort_values("objective")
    values = entries["objective"]
    texts = (_with_speedup(value, objective.baseline) for value in values)
    colours = [BLUE if measured else GREY for measured in entries["measured"]]
    figure = bar_figure(entries["label"], values, texts, marker_color=colours, textfont_size=18)
    low, high = values.min() / 3, values.max() * 6
    return figure.update_xaxes(
        title_text=f"{objective.unit}, log scale (shorter is better)",
        type="log",
        range=[math.log10(low), math.log10(high)],
        tickformat=",~r",
        dtick=1,
    )


def runtimes_figure(times: pd.DataFrame) -> go.Figure:
    """`times` has `label`, `device`, `is_candidate`, and `median`, `low` and `high` in µs."""
    times = times.sort_values("median")
    medians, figure = times["median"], empty_figure()
    figure.add_bar(
        x=medians.tolist(),
        y=(times["label"] + " (" + times["device"] + ")").tolist(),
        orientation="h",
        marker_color=[BLUE if is_candidate else GREY for is_candidate in times["is_candidate"]],
        error_x={
            "array": (times["high"] - medians).tolist(),
            "arrayminus": (medians - times["low"]).tolist(),
            "color": ORANGE,
        },
        text=[f"{median:,.0f} µs" for median in medians],
        width=0.6,
        insidetextanchor="start",
        textfont={"size": 20, "color": "black"},
        hoverinfo="skip",
    )
    figure.update_xaxes(
        title_text="median time of a call (µs) with its 95% interval, log scale",
        type="log",
        range=[math.log10(medians.min() / 10), math.log10(times["high"].max() * 2)],
        tickformat=",~r",
        dtick=1,
    )
    return figure.update_layout(showlegend=False)


def fast_p_figure(standings: pd.DataFrame) -> go.Figure:
    """`standings` has the fields of `Standing`, with a row for each problem."""
    rows = [Standing(ok, None if pd.isna(x) else x, *rest) for ok, x, *rest in standings.to_numpy()]
    unjudged = sum(not each.is_evaluated for each in rows)
    total = f"{len(rows):,} problems" + f", {unjudged:,} not evaluated" * bool(unjudged)
    speedups = sorted(each.speedup for each in rows if each.correct and each.speedup)
    last = max([*THRESHOLDS, *(1.1 * each for each in speedups)])
    # Just past zero, those that were not timed drop out.
    steps, figure = [0, 1e-9, *speedups, last], empty_figure()
    figure.add_scatter(
        x=steps,
        y=[100 * fast_p(rows, p) for p in steps],
        mode="lines+markers",
        line={"color": BLUE, "width": 4, "shape": "hv"},
        hovertemplate="above %{x:.2f}×: %{y:.0f}%<extra></extra>",
    )
    figure.add_vline(1, line={"color": GREY, "dash": "dash"})
    figure.update_xaxes(title_text="p: speedup over eager PyTorch (×)", rangemode="tozero")
    figure.update_yaxes(title_text=f"fast_p (% of {total})", range=[-2, 103])
    return figure.update_layout(showlegend=False)


def _with_speedup(value: float, baseline: float | None) -> str:
    return f"{value:,.0f}" + (f" ({baseline / value:,.1f}×)" if baseline else "")


def empty_figure() -> go.Figure:
    return go.Figure(layout={"template": {}})


def bar_figure(
    names: Iterable[str], values: Iterable[float], texts: Iterable[str], **looks: object
) -> go.Figure:
    """Bars with a text at the end of each. They lie on their side, unless `orientation` is "v"."""
    x, y = (names, values) if looks.get("orientation") == "v" else (values, names)
    usual = {"orientation": "h", "marker_color": BLUE, "textposition": "outside"}
    bars = go.Bar(x=[*x], y=[*y], text=[*texts], cliponaxis=False, **usual | looks)
    return empty_figure().add_trace(bars.update(hoverinfo="skip")).update_layout(showlegend=False)


def quick_figure(traces: Sequence[Mapping[str, Any]], **layout: object) -> go.Figure:
    """For one that is drawn at each refresh, most of which Plotly's checks would take."""
    return go.Figure({"data": traces, "layout": {"template": {}, **layout}}, _validate=False)


def levels_marked(marks: Sequence[tuple[float, str, str]]) -> dict[str, Any]:
    """The layout of a line across a log axis for each level, with its text and its colour."""
    across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1}
    beside = {"xref": "paper", "x": 1, "xanchor": "left", "showarrow": False}
    return {
        "margin": {"r": 90},
        "shapes": [
            across
            | {"y0": level, "y1": level, "line": {"color": colour, "dash": "dash", "width": 2}}
            for level, _, colour in marks
        ],
        # On a log axis, Plotly places annotations by their logarithm, but shapes by their value.
        "annotations": [
            beside | {"text": text, "y": math.log10(level), "font": {"size": 18, "color": colour}}
            for level, text, colour in marks
        ],
    }
