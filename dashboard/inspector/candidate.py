"""Where each cycle of a `vliw` program goes, for one candidate or two."""

import math
from collections.abc import Mapping
from functools import partial

import streamlit as st

from backend.catalog import task_settings
from backend.runtime.records import as_candidate, verdict_of
from backend.tasks.vliw.findings import bounds, findings, what_binds
from backend.tasks.vliw.inspection import InspectedRun
from dashboard import access, actions
from dashboard.drawing import drawing_of
from dashboard.inspector.figures import MOST_COLUMNS, bounds_figure, heat_map
from dashboard.session import open_store, shared
from dashboard.url import keep_in_url
from dashboard.widgets.chart import live_chart
from dashboard.widgets.download import download_link
from dashboard.widgets.text import literal
from storage.records import PERSON
from verification.core.errors import InputError

TASK = "vliw"


def show_candidates(chosen: Mapping[str, int]) -> None:
    """`chosen` is keyed by URL parameter. Drawing row by row keeps two heat maps level."""
    rows = [st.columns(len(chosen), gap="large") for _ in range(3)]
    for (parameter, number), heading, middle, bottom in zip(chosen.items(), *rows, strict=True):
        with heading:
            run = _show_heading(number, parameter)
        if run:
            with middle, st.container(key=f"heat_map_{parameter}"):
                _show_heat_map(number, parameter)
            with bottom:
                _show_findings(run, number, parameter, is_wide=len(chosen) == 1)


def _show_heading(number: int, parameter: str) -> InspectedRun | None:
    """What binds it, or why there is no run to show."""
    verdict = verdict_of(open_store(), number)
    if verdict is None:
        st.info(f"Candidate {number} is being evaluated.", icon=":material/hourglass_top:")
        return None
    try:
        run = _run_of(number)
    except InputError as error:
        if verdict.metrics.get("cycles"):
            _offer_evaluation(number, parameter, str(error))
        else:
            st.warning(literal(f"It has no whole run to show: {verdict.message}"))
        return None
    if not verdict.correct:
        st.warning(literal(f"This is a run of a program that was rejected: {verdict.message}"))
    st.subheader(what_binds(run.metrics), anchor=False)
    return run


def _show_findings(run: InspectedRun, number: int, parameter: str, *, is_wide: bool) -> None:
    _, *others = findings(run.metrics)
    left, right = st.columns(2, gap="large") if is_wide else (st.container(), st.container())
    with left, st.container(key=f"bar_chart_{parameter}"):
        figure = bounds_figure(bounds(run.metrics), run.inspection.cycles)
        live_chart(figure, key=f"bounds_{parameter}", description="Lower bounds")
    with right:
        st.markdown("\n".join(f"- {literal(each)}" for each in others))
        st.caption("A language model gets these findings as its hints.")
        download_link("Trace for Perfetto", f"candidates/{number}/trace")


@st.fragment
def _show_heat_map(number: int, parameter: str) -> None:
    key, cycles = f"heat_{parameter}_{number}", _run_of(number).inspection.cycles
    window = f"{key}_window"
    if key not in st.session_state:  # A new chart starts zoomed out.
        st.session_state[window] = range(cycles)

    def zoom(span: tuple[float, float] | None) -> None:
        low, high = span or (0, cycles)
        first = min(max(0, math.floor(low)), cycles - 1)
        st.session_state[window] = range(first, min(cycles, max(first, math.ceil(high)) + 1))

    live_chart(
        _drawing(number, st.session_state[window]),
        key=key,
        description="Engines by cycle",
        on_zoom=zoom if cycles > MOST_COLUMNS else None,
    )
    st.caption("Drag to zoom in, and double-click to zoom out. Point at a cycle for its slots.")


def _offer_evaluation(number: int, parameter: str, reason: str) -> None:
    store = open_store()
    st.info(literal(f"There is no record of its cycles ({reason}). A new evaluation makes one."))
    stored = store.results.candidate(number)
    if (
        st.button("Evaluate it again", key=f"again_{parameter}", disabled=not access.may_act())
        and stored
    ):
        settings = task_settings(TASK, store.jobs.get(stored.job_id).settings)
        if job := actions.submit("evaluate", TASK, settings, as_candidate(stored), number):
            (copy,) = store.results.candidates_of(job.id, proposer=PERSON)
            keep_in_url(parameter, copy.id)
            st.rerun()


@shared
def _run_of(number: int) -> InspectedRun:
    return InspectedRun(partial(open_store().artifacts.read, number))


@shared
def _drawing(number: int, shown: range) -> str:
    return drawing_of(heat_map(_run_of(number), shown))
