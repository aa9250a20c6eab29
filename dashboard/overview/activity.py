"""The jobs that are at work, and how all verdicts fell."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from dashboard import refresh
from dashboard.drawing import drawing_of
from dashboard.figures import BLUE, GREY, ORANGE, quick_figure
from dashboard.session import open_store
from dashboard.shared import revision, shared
from dashboard.widgets.chart import live_chart
from dashboard.widgets.links import link_to
from storage.records import Job, JobState
from verification.core.verdict import Status

_LISTED = 5
_COLOURS: Mapping[str, str] = {Status.CORRECT: BLUE, Status.NOT_EVALUATED: GREY}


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
    link_to(
        job, f"Job {job.id}, {job.title}, {job.state}" + (job.message and f": {job.message[:70]}")
    )
    if job.state is JobState.RUNNING:
        st.progress(job.progress)


@shared
def _ended(activity: refresh.Activity) -> list[Job]:
    return [each for each in open_store().jobs.newest(2 * _LISTED) if not each.state.active]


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
