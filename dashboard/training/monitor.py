"""The live part: the headline, the charts, and the run's card, completions and log."""

from collections.abc import Sequence

import streamlit as st

from backend.catalog import kind_named
from dashboard.session import open_store
from dashboard.training.details import show_card, show_completions
from dashboard.training.summary import RunsSummary, digest_of
from dashboard.widgets.chart import live_chart
from dashboard.widgets.log import show_log
from dashboard.widgets.tables import csv_button
from dashboard.widgets.text import literal
from storage.records import Stage
from verification.core.objective import Objective


def show_runs(names: Sequence[str], objective: Objective) -> None:
    store = open_store()
    runs = [run for name in names for run in store.runs.newest(1, name=name)]
    run, job = runs[0], store.jobs.get(runs[0].job_id)
    stage = kind_named(job.kind).stage
    digest, key = digest_of(runs, stage, objective), "_".join(str(each.id) for each in runs)
    _show_headline(digest)
    st.progress(job.progress, literal(f"Job {job.id} is {job.state}. {job.message}"))
    if digest.warning:
        st.warning(digest.warning, icon=":material/trending_flat:")

    def show(charts: dict[str, str]) -> None:
        for title, drawing in charts.items():
            live_chart(drawing, key=f"{title}_{key}", description=title)

    left, right = st.columns([11, 10], gap="large")
    with left, st.container(key="short_chart"):
        show(digest.main)
        if digest.gain:
            st.text(digest.gain)
    with right, st.container(key="stacked_charts"):
        show(digest.beside)
    if digest.small:
        with st.container(key="small_charts"):
            for column, title in zip(st.columns(len(digest.small)), digest.small, strict=True):
                with column:
                    show({title: digest.small[title]})
    if digest.beside:
        left, right = st.columns([11, 10], gap="large")
        with left:
            show_completions(run, digest.steps)
    with right:
        if stage is not Stage.EPISODE:  # The model is somebody else's.
            show_card(run, digest.own)
        show_log(job.id)
        csv_button(lambda: digest.own.dropna(axis=1, how="all"), "steps", key="steps")


def _show_headline(digest: RunsSummary) -> None:
    (headline, *facts) = digest.facts.items()
    main, *columns = st.columns([5, *[3] * len(facts)])
    with main, st.container(key="headline"):
        st.metric(*headline)
    for column, fact in zip(columns, facts, strict=True):
        column.metric(*fact)
