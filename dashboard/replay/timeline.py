"""A job as it stood at any moment of its run. Replay and reports both draw from this."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property

import pandas as pd
import plotly.graph_objects as go
from networkx import NetworkXError

from backend.catalog import kind_named, open_task, open_task_of
from backend.recordings.origin import origin_of
from backend.runtime.records import SAMPLES_PASSED, verdict_of
from dashboard.figures import SERIES_COLOURS, empty_figure, progress_figure
from dashboard.pac.figures import bound_figure, bounds_up_to, counterexample_figure, laid_out
from dashboard.series import VerdictSeries
from dashboard.training import figures as training
from storage.errors import StoreError
from storage.records import HOST, Job, Stage
from storage.store import Store
from verification.core.errors import InputError
from verification.core.objective import Objective
from verification.core.pac import bound_after, statement_asked_by
from verification.core.verdict import Verdict
from verification.tasks.wcc import COUNTEREXAMPLE_ARTIFACT

_READINGS = 400
_LEVELS = {"utilization": "busy (%)", "watts": "power (W)", "celsius": "temperature (°C)"}
_TIME = "time since the run began (s)"


class Timeline:
    def __init__(self, store: Store, job: Job) -> None:
        self.store, self.job, self.origin = store, job, origin_of(store, job)
        self.seconds = max(self.origin.seconds, 0.1)
        verdicts = VerdictSeries.of_job(store, job.id).rows()
        self.verdicts = verdicts.assign(time=verdicts["time"].clip(upper=self.seconds))

    @cached_property
    def objective(self) -> Objective | None:
        with suppress(InputError):
            return open_task_of(self.job).task.objective if self.job.task else None
        return open_task(self.job.task, {}).task.objective

    def facts_at(self, seconds: float) -> dict[str, str]:
        """The first is the headline."""
        verdicts, steps = self._until(self.verdicts, seconds), self._until(self._steps, seconds)
        facts: dict[str, str] = {}
        rewards, losses = (_learning(steps, each)[each] for each in ("reward", "loss"))
        if len(rewards):
            facts["Reward now, smoothed"] = f"{training.smoothed(rewards).iloc[-1]:.2f}"
        elif len(losses):
            facts["Loss now, smoothed"] = f"{training.smoothed(losses).iloc[-1]:.3f}"
        if kind_named(self.origin.kind).judges_one:
            return self._facts_of_evaluation(seconds)
        if self.objective and verdicts["objective"].notna().any():
            facts["Best verified"] = self.objective.format(verdicts["objective"].min())
        if len(self.verdicts):
            facts["Evaluated"] = f"{verdicts['number'].max() if len(verdicts) else 0:,.0f}"
        return facts

    def telling_verdict(self, seconds: float) -> tuple[int, Verdict] | None:
        """The best by then with its candidate, or the last if none has a result."""
        verdicts = self._until(self.verdicts, seconds)
        ranked = verdicts.dropna(subset="objective").nsmallest(1, "objective")
        for number in map(int, (ranked if len(ranked) else verdicts.tail(1))["candidate_id"]):
            if verdict := verdict_of(self.store, number):
                return number, verdict
        return None

    def figures_at(self, seconds: float) -> dict[str, go.Figure]:
        """The figures at that moment by title, the most important first."""
        return dict(self._figures_at(seconds))

    def log_at(self, seconds: float, lines: int) -> str:
        until = self.origin.moment_after(seconds) if seconds < self.seconds else 1e18
        found = self.store.journal.lines(self.job.id, last=lines, until=until)
        spent = self._spent(pd.Series([each.created_at for each in found], dtype=float))
        return "\n".join(f"{clock(at)}  {x.text}" for at, x in zip(spent, found, strict=True))

    def _figures_at(self, seconds: float) -> Iterator[tuple[str, go.Figure]]:
        steps, verdicts = self._until(self._steps, seconds), self._until(self.verdicts, seconds)
        writes_plans = self._steps["random_best"].notna().any()
        if len(rewards := _learning(steps, "reward")):
            whole = [0, 1.03 * _learning(self._steps, "reward")["step"].max()]
            if self.objective and writes_plans:
                figure = training.objective_figure(steps, Stage.GRPO, self.objective)
                yield self.objective.title, figure.update_xaxes(range=whole)
            yield "Reward", training.reward_figure(rewards).update_xaxes(range=whole)
        if kind_named(self.origin.kind).judges_one:
            yield from self._figures_of_evaluation(seconds)
        elif self.objective and not writes_plans and verdicts["objective"].notna().any():
            figure = progress_figure(verdicts, self.objective)
            yield self.objective.title, figure.update_xaxes(range=[0, self.seconds])
        if len(losses := _learning(steps, "loss")):
            yield "Loss", training.metric_figure(losses, "loss", "supervised loss")
        readings = self._until(self._readings, seconds)
        for level, title in _LEVELS.items():
            if self._readings[level].notna().any():
                figure = _readings_figure(readings, level, title)
                yield title[0].upper() + title[1:], figure.update_xaxes(range=[0, self.seconds])

    def _facts_of_evaluation(self, seconds: float) -> dict[str, str]:
        passed, (_, verdict) = self._passed(seconds), self.telling_verdict(seconds) or (0, None)
        if verdict and verdict.overturned:
            return {"Verdict": "Overturned by a recheck"}
        if verdict:
            summary = self.objective.summarize(verdict) if self.objective else verdict.status
            return {"Verdict": summary.replace("_", " ").capitalize()}
        bound = bound_after(passed, statement_asked_by(self.job.settings).delta)
        return {"So far, fails on less than": f"{100 * bound:.3g}%", "Inputs passed": f"{passed:,}"}

    def _figures_of_evaluation(self, seconds: float) -> Iterator[tuple[str, go.Figure]]:
        number, verdict = self.telling_verdict(seconds) or (0, None)
        if verdict and (verdict.overturned or not verdict.correct):
            # Only a graph's can be drawn, and an imported one may be anything.
            with suppress(StoreError, ValueError, LookupError, TypeError, NetworkXError):
                found = json.loads(self.store.artifacts.read(number, COUNTEREXAMPLE_ARTIFACT))
                if found["vertices"] == len(found["components"]):
                    yield "The counterexample", counterexample_figure(*laid_out(found))
            return
        wanted = (verdict and verdict.pac) or statement_asked_by(self.job.settings)
        passed = wanted.samples if verdict else self._passed(seconds)
        yield "The bound", bound_figure(bounds_up_to(passed, wanted.delta), wanted)

    def _passed(self, seconds: float) -> int:
        moment = self.origin.moment_after(seconds)
        return int(self.store.journal.value_at(self.job.id, SAMPLES_PASSED, moment) or 0)

    @cached_property
    def _steps(self) -> pd.DataFrame:
        runs = self.store.runs
        steps = [
            x
            for run in runs.of_job(self.job.id)
            for x in runs.steps(run.id)
            if x.job_id == self.job.id
        ]
        table = training.steps_table("", steps)
        return table.assign(time=self._spent(table["created_at"]))

    @cached_property
    def _readings(self) -> pd.DataFrame:
        telemetry, step = self.store.telemetry, int(self.seconds // _READINGS) + 1
        rows: list[dict[str, object]] = []
        for stay in self.origin.stays:
            devices = telemetry.devices(stay.hosts)
            names = {
                x.id: "CPU" if x.key == HOST else f"GPU {x.card.get('index')}" for x in devices
            }
            if len({each.host for each in devices}) > 1:
                names = {x.id: f"{x.host} {names[x.id]}" for x in devices}
            found = telemetry.series(names, stay.started_at, step, stay.ended_at)
            rows += ({**row, "device": names[row["device_id"]]} for row in found)
        table = pd.DataFrame(rows, columns=["device", "at", *(f"{x}_spike" for x in _LEVELS)])
        table = table.rename(columns=lambda name: name.removesuffix("_spike"))
        return table.assign(time=self._spent(table["at"].astype(float)))

    def _spent(self, moments: "pd.Series[float]") -> "pd.Series[float]":
        """The seconds that the job had run by these times of day."""
        spans = [(each.started_at, each.ended_at) for each in self.origin.stays]
        return sum((moments.clip(*span) - span[0] for span in spans), moments * 0.0)

    def _until(self, rows: pd.DataFrame, seconds: float) -> pd.DataFrame:
        return rows if seconds >= self.seconds else rows[rows["time"] <= seconds]


def clock(seconds: float) -> str:
    hours, rest = divmod(round(seconds), 3600)
    return f"{hours}:{rest // 60:02}:{rest % 60:02}".removeprefix("0:")


def date_of(moment: datetime) -> str:
    return f"{moment:%B} {moment.day}, {moment:%Y}"


def _learning(steps: pd.DataFrame, column: str) -> pd.DataFrame:
    stages = [Stage.WARM_START] if column == "loss" else [Stage.GRPO, Stage.EPISODE]
    return steps[steps["stage"].isin(stages)].dropna(subset=column)


def _readings_figure(readings: pd.DataFrame, level: str, title: str) -> go.Figure:
    figure = empty_figure().update_xaxes(title_text=_TIME)
    for place, (device, own) in enumerate(readings.dropna(subset=level).groupby("device")):
        line = {"color": SERIES_COLOURS[place % len(SERIES_COLOURS)]}
        points = {"x": own["time"].tolist(), "y": own[level].tolist(), "mode": "lines"}
        figure.add_scatter(name=device, line=line, showlegend=True, **points)
    return figure.update_yaxes(title_text=title, rangemode="tozero")
