"""What the Training Monitor says of some runs. It is worked out once for each new step."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd
import plotly.graph_objects as go

from backend.training.summary import REWARD_PREFIX, describe_gain, warning_about
from dashboard.drawing import drawing_of
from dashboard.session import open_store, shared
from dashboard.training import figures
from storage.records import Run, Stage, StoredStep
from verification.core.objective import Objective

_SMALL_CHARTS = {
    "loss": "loss",
    "kl": "KL (nats)",
    "entropy": "entropy (nats)",
    "length": "length (tokens)",
}


@dataclass(frozen=True)
class RunsSummary:
    steps: Sequence[StoredStep]
    own: pd.DataFrame
    """Like the steps and the facts, of the first run."""
    facts: dict[str, str | None]
    main: dict[str, str]
    """Drawings, by their titles."""
    beside: dict[str, str] = field(default_factory=dict)
    funnel: dict[str, str] = field(default_factory=dict)
    small: dict[str, str] = field(default_factory=dict)
    warning: str | None = None
    gain: str | None = None


class _History:
    """A run's steps, of which it reads only the new ones."""

    def __init__(self, run_id: int, name: str) -> None:
        self._run_id, self._name, self._lock = run_id, name, threading.Lock()
        self.steps: list[StoredStep] = []
        self.table = figures.steps_table(name, [])

    def update(self) -> int:
        with self._lock:
            if new := open_store().runs.steps(self._run_id, self.steps[-1].id if self.steps else 0):
                table = pd.concat(
                    [self.table, figures.steps_table(self._name, new)], ignore_index=True
                )
                self.table = table.drop_duplicates(["stage", "step"], keep="last").sort_values(
                    "step"
                )
                replaced = {(each.stage, each.number) for each in new}
                self.steps = [x for x in self.steps if (x.stage, x.number) not in replaced] + new
            return self.steps[-1].id if self.steps else 0


def digest_of(runs: Sequence[Run], stage: Stage, objective: Objective) -> RunsSummary:
    # Each attempt at a job forgets the steps that were not saved.
    attempts = (open_store().jobs.get(run.job_id).attempt for run in runs)
    histories = tuple(
        _history(x.id, x.name, (x.job_id, n)) for x, n in zip(runs, attempts, strict=True)
    )
    return _digest(histories, tuple(each.update() for each in histories), stage, objective)


@shared
def _history(run_id: int, name: str, attempt: object) -> _History:
    return _History(run_id, name)


@shared
def _digest(
    histories: tuple[_History, ...], newest: object, stage: Stage, objective: Objective
) -> RunsSummary:
    steps, own = histories[0].steps, histories[0].table
    table = pd.concat([each.table for each in histories])
    supervised = table[table["stage"] == Stage.WARM_START]
    if stage is Stage.WARM_START:
        losses = figures.smoothed(own[own["stage"] == Stage.WARM_START]["loss"]).dropna()
        facts = {"Loss now, smoothed": f"{losses.iloc[-1]:.3f}" if len(losses) else None}
        return RunsSummary(
            steps, own, facts, _drawn({"Loss": figures.metric_figure(supervised, "loss", "loss")})
        )

    learning, facts = table[table["stage"] == stage], _facts(own, stage)
    main = {"Reward": figures.reward_figure(learning)}
    beside = {objective.title: figures.objective_figure(table, stage, objective)}
    funnel = {"Funnel": figures.funnel_figure(own[own["stage"] == stage])}
    if stage is Stage.EPISODE:
        for figure in (main["Reward"], beside[objective.title]):
            figure.update_xaxes(title_text="episode")
        funnel["Funnel"].update_xaxes(title_text="episodes, by their best turn")
        return RunsSummary(steps, own, facts, _drawn(main), _drawn(beside), _drawn(funnel))
    if learning.empty:
        main = {"Warm start": figures.metric_figure(supervised, "loss", "the warm start's loss")}
    small = {x: figures.metric_figure(learning, metric, x) for metric, x in _SMALL_CHARTS.items()}
    if len(own.filter(like=REWARD_PREFIX).columns) > 1:
        main["Each reward"] = figures.each_reward_figure(own[own["stage"] == stage])
    drawings = _drawn(main), _drawn(beside), _drawn(funnel), _drawn(small)
    return RunsSummary(steps, own, facts, *drawings, warning_about(steps), describe_gain(steps))


def _drawn(charts: dict[str, go.Figure]) -> dict[str, str]:
    return {title: drawing_of(figure) for title, figure in charts.items()}


def _facts(own: pd.DataFrame, stage: Stage) -> dict[str, str | None]:
    learning = own[own["stage"] == stage]
    judged, smoothed = learning["judged"].sum(), figures.smoothed(learning["reward"]).dropna()
    earned = (learning["reward"] * learning["judged"]).sum()
    fastest, on_gpu = own["best_speedup"].max(), own["gpu_seconds"].notna().any()
    return {
        "Reward now, smoothed": f"{smoothed.iloc[-1]:.2f}" if len(smoothed) else None,
        "Episodes": f"{learning['episodes'].sum():,.0f}",
        "Success rate": f"{learning['correct'].sum() / judged:.0%}" if judged else None,
        "Mean reward": f"{earned / judged:.2f}" if judged else None,
        "Best speedup": None if pd.isna(fastest) else f"{fastest:,.1f}×",
        "Elapsed": _duration(own["seconds"].sum() + own["random_seconds"].sum()),
        "GPU time": _duration(own["gpu_seconds"].sum()) if on_gpu else None,
    }


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 36_000 else f"{seconds / 3600:,.0f} h"
