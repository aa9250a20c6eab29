"""Each task's best result, the jobs that are at work, and the count of verdicts by status."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from backend.catalog import TASKS, open_task, ranking_of
from backend.runtime.records import verdict_of
from backend.runtime.summary import with_true_summary
from dashboard import refresh
from dashboard.drawing import drawing_of
from dashboard.figures import BLUE, GREY, ORANGE, SKY, quick_figure
from dashboard.live.headline import with_measured_baseline
from dashboard.live.progress import last_retraction
from dashboard.series import VerdictSeries
from dashboard.session import open_store, revision, shared
from dashboard.widgets.chart import live_chart
from dashboard.widgets.links import link_to
from dashboard.widgets.text import literal
from storage.records import Job, JobState
from verification.core.objective import Objective
from verification.core.verdict import Status

_LISTED = 5
_COLOURS: Mapping[str, str] = {Status.CORRECT: BLUE, Status.NOT_EVALUATED: GREY}


class Best(NamedTuple):
    candidate_id: int
    value: str
    speedup: str | None
    where: str
    drawing: str


def show_bests() -> None:
    bests = _bests(revision())
    for column, (task, best) in zip(
        st.columns(len(bests), border=True), bests.items(), strict=True
    ):
        with column, st.container(key=f"best_{task}", gap="xsmall"):
            st.metric(
                f"Best verified: {task.upper()}",
                best and best.value,
                delta=best and best.speedup,
                delta_arrow="off",
                delta_color="off",
            )
            if best:
                live_chart(best.drawing, key=f"trend_{task}", description=f"Progress of {task}")
            st.page_link(
                "live/view.py",
                label=literal(best.where) if best else "No result yet. Open its editor",
                icon=":material/arrow_forward:",
                query_params={"candidate": str(best.candidate_id)} if best else {"task": task},
            )


@shared
def _bests(revision: int) -> dict[str, Best | None]:
    return {task: _best_of(task) for task in TASKS}


def _best_of(task: str) -> Best | None:
    """On the task's usual workload if that has one, and else on the one last worked on."""
    store = open_store()
    variants = store.tallies.correct_variants(task)
    usual = _usual_variant(task)
    for variant in sorted(variants, key=lambda each: each != usual):
        for result in store.results.fastest(task, variant, 1):
            job, verdict = store.jobs.get(result.job_id), verdict_of(store, result.candidate_id)
            objective, place = ranking_of(job, variant)
            objective = with_measured_baseline(objective, verdict)
            value = result.objective or 0
            gain = (
                objective.baseline and value and f"{objective.baseline / value:,.2f}× the baseline"
            )
            drawing = drawing_of(
                trend_figure(_series(task, variant, last_retraction(task)).rows(), objective)
            )
            where = f"{place}, on the {verdict and verdict.device}"
            return Best(result.candidate_id, objective.format(value), gain or None, where, drawing)
    return None


@shared
def _series(task: str, variant: str, last_retraction: object) -> VerdictSeries:
    return VerdictSeries.of_variant(open_store(), task, variant)


def trend_figure(results: pd.DataFrame, objective: Objective) -> go.Figure:
    """The best so far, candidate by candidate."""
    correct = results.dropna(subset="objective")
    x, y = correct["number"].to_numpy(), correct["objective"]
    hover = {"hovertemplate": f"%{{y:,}} {objective.unit}<extra></extra>"}
    dots = {"y": y.to_numpy(), "mode": "markers", "marker": {"color": SKY, "size": 7}}
    line = {"y": y.cummin().to_numpy(), "line": {"color": BLUE, "width": 4, "shape": "hv"}}
    small = {"tickfont": {"size": 13}, "tickformat": ",~r"}
    return quick_figure(
        [{"x": x, **dots, **hover}, {"x": x, "mode": "lines", **line, **hover}],
        xaxis={
            "title": {"text": "candidates", "font": {"size": 13}},
            "rangemode": "tozero",
            "nticks": 4,
            **small,
        },
        yaxis={
            "title": {"text": objective.unit, "font": {"size": 13}},
            "type": "log",
            **small,
            "dtick": "D2",
            "minorloglabels": "complete",
        },
        showlegend=False,
        margin={"t": 4},
    )


@shared
def _usual_variant(task: str) -> str:
    return open_task(task, {}).task.variant


def show_activity() -> None:
    jobs, verdicts = st.columns([11, 10], gap="large")
    with jobs, st.container(gap="xsmall"):
        active = sorted(refresh.active_jobs(), key=lambda x: (x.state is JobState.QUEUED, x.id))
        running = sum(each.state is JobState.RUNNING for each in active)
        queued = f", {len(active) - running:,} queued" * (len(active) > running)
        st.subheader(f"Jobs: {running:,} running{queued}", anchor=False)
        ended = _ended(refresh.taken())
        for job in [*active, *ended][:_LISTED]:
            _show_job(job)
    with verdicts:
        count, drawing = _verdicts(revision())
        st.subheader(f"Verdicts: {count:,}", anchor=False)
        with st.container(key="stacked_charts"):
            live_chart(drawing, key="statuses", description="Verdicts by status")


def _show_job(job: Job) -> None:
    said = job.message.replace("_", " ") if job.message in set(Status) else job.message[:70]
    link_to(job, f"Job {job.id}, {job.title}, {job.state}" + (said and f": {said}"))
    if job.state is JobState.RUNNING:
        st.progress(job.progress)


@shared
def _ended(activity: refresh.Activity) -> list[Job]:
    jobs = open_store().jobs.newest(2 * _LISTED)
    return [with_true_summary(open_store(), each) for each in jobs if not each.state.active]


@shared
def _verdicts(revision: int) -> tuple[int, str]:
    counts = open_store().tallies.by_status()
    table = pd.DataFrame({"status": list(Status), "count": [counts.get(x, 0) for x in Status]})
    return sum(counts.values()), drawing_of(statuses_figure(table))


def statuses_figure(counts: pd.DataFrame) -> go.Figure:
    bars = {
        "type": "bar",
        "x": counts["count"].tolist(),
        "y": [each.replace("_", " ") for each in counts["status"]],
        "orientation": "h",
        "marker": {"color": [_COLOURS.get(each, ORANGE) for each in counts["status"]]},
        "text": [f"{each:,}" for each in counts["count"]],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
    }
    xaxis = {"title": {"text": "verdicts"}, "range": [0, 1.2 * max(counts["count"].max(), 5)]}
    return quick_figure(
        [bars], xaxis=xaxis, yaxis={"autorange": "reversed", "dtick": 1}, margin={"t": 0}
    )
