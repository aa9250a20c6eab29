"""The Training Monitor's figures. Each takes a table of steps, of one run or of several."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import pandas as pd
import plotly.graph_objects as go

from backend.training.summary import FUNNEL, REWARD_PREFIX
from dashboard.figures import GREY, ORANGE, SERIES_COLOURS, bar_figure, empty_figure, levels_marked
from dashboard.series import thinned
from storage.records import Stage, StoredStep
from verification.core.objective import Objective

_HALF_LIFE_STEPS, _MOST_MARKERS = 2, 100


_METRICS = (
    *("reward", "reward_spread", "best", "median", "best_speedup", "episodes", "judged", *FUNNEL),
    *("loss", "kl", "entropy", "length", "seconds", "gpu_seconds"),
    *("tokens_per_second", "peak_memory_bytes", "random_best", "random_median", "random_seconds"),
)


def steps_table(run: str, steps: Sequence[StoredStep]) -> pd.DataFrame:
    parts = sorted({x for each in steps for x in each.metrics if x.startswith(REWARD_PREFIX)})
    metrics = pd.DataFrame([x.metrics for x in steps], columns=[*_METRICS, *parts], dtype=float)
    return metrics.assign(
        run=run,
        stage=pd.Series([each.stage for each in steps], dtype=str),
        step=pd.Series([each.number for each in steps], dtype=int),
        created_at=pd.Series([each.created_at for each in steps], dtype=float),
    ).sort_values("step")


def smoothed(rewards: "pd.Series[float]") -> "pd.Series[float]":
    return rewards.ewm(halflife=_HALF_LIFE_STEPS).mean()


def reward_figure(steps: pd.DataFrame) -> go.Figure:
    figure = _over_steps("reward")
    for prefix, colour, run in _runs_in(steps, "reward"):
        x, mean, spread = run["step"].tolist(), run["reward"], run["reward_spread"]
        figure.add_scatter(
            name="± one standard deviation",
            x=x + x[::-1],
            y=(mean + spread).tolist() + (mean - spread).tolist()[::-1],
            fill="toself",
            fillcolor=colour,
            opacity=0.15,
            mode="none",
            hoverinfo="skip",
            showlegend=not prefix,
        )
        dots = {"mode": "markers", "marker": {"color": colour, "size": 8, "opacity": 0.6}}
        figure.add_scatter(name=f"{prefix}raw", x=x, y=mean.tolist(), showlegend=not prefix, **dots)
        line = {"color": colour, "width": 4}
        figure.add_scatter(
            name=f"{prefix}smoothed", x=x, y=run["smoothed"].tolist(), mode="lines", line=line
        )
    return figure.update_layout(showlegend=True)


def each_reward_figure(steps: pd.DataFrame) -> go.Figure:
    """A script's reward functions, before their weights."""
    figure, parts = _over_steps("each reward"), steps.filter(like=REWARD_PREFIX).columns
    for column, colour in zip(parts, cycle(SERIES_COLOURS), strict=False):
        for _, _, run in _runs_in(steps, column):
            points = {"x": run["step"].tolist(), "y": run[column].tolist(), "mode": _mode_for(run)}
            name = column.removeprefix(REWARD_PREFIX)
            figure.add_scatter(name=name, line={"color": colour}, **points)
    return figure.update_layout(showlegend=True)


def objective_figure(table: pd.DataFrame, stage: Stage, objective: Objective) -> go.Figure:
    """The model's correct completions and its greedy answer, beside as many random plans."""
    steps, greedy = table[table["stage"] == stage], table[table["stage"] == Stage.FINAL]
    so_far = steps.groupby("run", sort=False)[["best", "random_best"]].cummin()
    steps = steps.assign(best=so_far["best"], random_best=so_far["random_best"])
    figure = _over_steps(f"{objective.unit}, log")
    colours = dict(zip(table["run"].unique(), cycle(SERIES_COLOURS), strict=False))

    def draw(name: str, rows: pd.DataFrame, column: str, **line: object) -> None:
        for _, _, run in _runs_in(rows.dropna(subset=column), column):
            of = run["run"].iloc[0]
            figure.add_scatter(
                name=f"{of}: {name}" if len(colours) > 1 else name,
                x=run["step"].tolist(),
                y=run[column].tolist(),
                mode="lines" if len(run) > 1 else "markers",
                line={"color": colours[of], **line},
            )

    draw("greedy", greedy, "best", width=5)
    draw("best so far", steps, "best", shape="hv")
    draw("median", steps, "median", dash="dot")
    draw("random: best so far", steps, "random_best", color=GREY, shape="hv")
    draw("random: median", steps, "random_median", color=GREY, dash="dot")
    if target := objective.target:
        figure.update_layout(**levels_marked([(target, f"target<br>{target:,}", ORANGE)]))
    figure.update_yaxes(type="log", tickformat=",~r", minorloglabels="complete", nticks=3)
    return figure.update_layout(showlegend=True, legend_font_size=14)


def metric_figure(steps: pd.DataFrame, column: str, title: str) -> go.Figure:
    figure = _over_steps(title)
    for prefix, colour, run in _runs_in(steps, column):
        points = {"x": run["step"].tolist(), "y": run[column].tolist(), "mode": _mode_for(run)}
        figure.add_scatter(
            name=prefix + column, line={"color": colour}, marker={"size": 4}, **points
        )
    return figure.update_layout(showlegend=False)


def funnel_figure(steps: pd.DataFrame) -> go.Figure:
    episodes, counts = steps["episodes"].sum(), [steps[level].sum() for level in FUNNEL]
    texts = (f"{count:,.0f} ({count / episodes:.0%})" if episodes else "" for count in counts)
    figure = bar_figure(FUNNEL.values(), counts, texts)
    figure.update_xaxes(title_text="completions", range=[0, 1.35 * max(episodes, 1)])
    return figure.update_yaxes(autorange="reversed", dtick=1).update_layout(margin_t=0)


def _mode_for(run: pd.DataFrame) -> str:
    """Many markers hide their line, and are slow to draw."""
    return "lines+markers" if len(run) <= _MOST_MARKERS else "lines"


def _over_steps(title: str) -> go.Figure:
    return (
        empty_figure()
        .update_xaxes(title_text="step", rangemode="tozero")
        .update_yaxes(title_text=title)
    )


def _runs_in(steps: pd.DataFrame, column: str) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each with its colour, and with its name if there are several."""
    runs = steps.groupby("run", sort=False)
    for (name, run), colour in zip(runs, cycle(SERIES_COLOURS), strict=False):
        known = run.dropna(subset=column)
        known = thinned(known.assign(smoothed=smoothed(known[column])), "step", column)
        yield f"{name}: " if runs.ngroups > 1 else "", colour, known
