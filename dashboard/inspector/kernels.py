"""A CUDA or Triton candidate's estimate: what binds it, its lines' costs, and the hints."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
import streamlit as st

from backend.catalog import GPU_TASKS, task_settings
from backend.runtime.records import as_candidate, verdict_of
from dashboard import access, actions
from dashboard.inspector.kernel_figures import limits_figure, roofline_figure
from dashboard.inspector.source_heat import show_source
from dashboard.session import open_store
from dashboard.url import keep_in_url
from dashboard.widgets.chart import live_chart
from dashboard.widgets.code_view import difference, show_code
from dashboard.widgets.tables import show_table
from dashboard.widgets.text import literal
from storage.records import PERSON, StoredCandidate
from verification.core.verdict import Verdict, marks_of, workload_in
from verification.estimate.report import COUNTERS
from verification.estimate.words import Estimate, caveats_of, duration, hints_of

_COMPARED = ("launches", *COUNTERS, "dram_bytes")
_COLUMNS = {
    "name": "Part",
    "launches": "Launches",
    "estimated_microseconds": "Estimate (µs)",
    "bound_by": "Bound by",
    "blocks": "Blocks",
    "threads": "Threads",
    "registers": "Registers",
    "achieved_occupancy": "Occupancy",
    "l1_hit_rate": "L1 hit rate",
    "l2_hit_rate": "L2 hit rate",
}


class _Inspected(NamedTuple):
    stored: StoredCandidate
    estimate: Estimate


def show_kernels(chosen: Mapping[str, int]) -> None:
    """`chosen` is keyed by URL parameter."""
    shown = {}
    for (parameter, number), column in zip(chosen.items(), st.columns(len(chosen)), strict=True):
        with column:
            if inspected := _show_heading(number, parameter):
                shown[parameter] = inspected
    if len(shown) == 2:
        _show_pair(*shown.values())
    elif shown:
        _show_one(*shown.values())


def _show_heading(number: int, parameter: str) -> _Inspected | None:
    """The same code may have been timed on a GPU, and estimated elsewhere."""
    store = open_store()
    stored, verdict = store.results.candidate(number), verdict_of(store, number)
    if not (stored and verdict):
        st.info(f"Candidate {number} is being evaluated.", icon=":material/hourglass_top:")
        return None
    workload = workload_in(verdict.variant)
    twins = map(
        Verdict.from_dict, store.results.verdicts_of_code(verdict.task, stored.digest).values()
    )
    alike = [verdict, *(x for x in twins if workload_in(x.variant) == workload)]
    estimate = next(filter(None, (each.metrics.get("estimate") for each in alike)), None)
    on_gpu = (x for x in alike if x.metrics.get("call_microseconds") and x.device != "cpu")
    with st.container(horizontal=True, gap="large"):
        if estimate:
            label = literal(f"Candidate {number}, estimated for the {estimate['estimated_for']}")
            st.metric(label, duration(estimate["estimated_microseconds"]), width="content")
            st.metric("Bound by", literal(estimate["bound_by"]), width="content")
        if timed := next(on_gpu, None):
            label = literal(f"Measured on the {timed.device}")
            st.metric(label, duration(timed.metrics["call_microseconds"]), width="content")
    if marks := marks_of(verdict):
        st.warning(f"This verdict is {' and '.join(marks)}.")
    if not estimate:
        _explain_absence(stored, verdict, parameter)
    return _Inspected(stored, estimate) if estimate else None


def _explain_absence(stored: StoredCandidate, verdict: Verdict, parameter: str) -> None:
    _, is_said, reason = verdict.message.partition("There is no estimate")
    if is_said or not verdict.correct:
        said = is_said + reason or f"Only a correct candidate gets an estimate: {verdict.message}"
        st.warning(literal(said))
        return
    st.info("It has no estimate. CUDA and Triton get one when they run on the emulator.")
    job = open_store().jobs.get(stored.job_id)
    if st.button("Estimate it", key=f"estimate_{parameter}", disabled=not access.may_act()):
        settings = task_settings(job.task, job.settings) | {**GPU_TASKS[job.task].for_an_estimate}
        if new := actions.submit("evaluate", job.task, settings, as_candidate(stored), stored.id):
            (copy,) = open_store().results.candidates_of(new.id, proposer=PERSON)
            keep_in_url(parameter, copy.id)
            st.rerun()


def _show_one(inspected: _Inspected) -> None:
    source, rest = st.columns([3, 2], gap="large")
    with source:
        show_source(inspected.stored.files, inspected.estimate)
    with rest:
        _show_hints(inspected.estimate)
        show_limits(inspected.estimate)
        _show_roofline({"": inspected.estimate})
    _show_parts(inspected.estimate)


def _show_pair(first: _Inspected, second: _Inspected) -> None:
    columns = st.columns(2)
    for column, own, other in zip(columns, (first, second), (second, first), strict=True):
        with column:
            show_source(own.stored.files, own.estimate, other.stored.files[other.stored.entry])
            _show_hints(own.estimate)
    st.subheader("What changed", anchor=False)
    counts, code = st.columns(2)
    with counts:
        show_table(_changes(first, second), "changes", key="changes")
    with code:
        show_code(difference(first.stored, second.stored) or "The code is the same.", "a.diff")
    _show_roofline({f"candidate {each.stored.id}": each.estimate for each in (first, second)})


def _show_hints(estimate: Estimate) -> None:
    hints = [f"{number}. {literal(x)}" for number, x in enumerate(hints_of(estimate), 1)]
    st.markdown("\n".join(hints) or "There is no hint: it has none of the flaws that we know.")
    for each in caveats_of(estimate):
        st.caption(literal(f"{each}."))


def show_limits(estimate: Estimate) -> None:
    """Of the slowest kernel."""
    if kernels := estimate["kernels"]:
        st.caption(literal(f"What each limit alone would take, for {kernels[0]['name']}:"))
        with st.container(key="small_charts"):
            live_chart(limits_figure(kernels[0]), key="limits", description="Limits")


def _show_roofline(estimates: Mapping[str, Estimate]) -> None:
    with st.container(key="bar_chart_roofline"):
        live_chart(roofline_figure(estimates), key="roofline", description="Roofline")


def _show_parts(estimate: Estimate) -> None:
    others = (each | {"launches": each["count"]} for each in estimate["other_work"])
    table = pd.DataFrame([*estimate["kernels"], *others], columns=list(_COLUMNS))
    shares = ("Occupancy", "L1 hit rate", "L2 hit rate")
    looks = dict.fromkeys(shares, st.column_config.NumberColumn(format="percent"))
    show_table(
        table.rename(columns=_COLUMNS), "estimate", key="parts", column_config=looks, placeholder=""
    )
    lines = [{"kernel": x["name"], **line} for x in estimate["kernels"] for line in x["lines"]]
    with st.expander("Every line's counters"):
        table = pd.DataFrame(lines).rename(columns=lambda name: name.replace("_", " "))
        show_table(table, "lines", key="lines")


def _changes(first: _Inspected, second: _Inspected) -> pd.DataFrame:
    rows = []
    for name in ("estimated_microseconds", *_COMPARED):
        old, new = (
            each.estimate.get(name) or sum(x[name] for x in each.estimate["kernels"])
            for each in (first, second)
        )
        if old != new:
            change = f"{new / old:.3g}×" if old else "new"
            rows.append((name.replace("_", " "), f"{old:,.12g}", f"{new:,.12g}", change))
    titles = f"Candidate {first.stored.id}", f"Beside it, {second.stored.id}"
    return pd.DataFrame(rows, columns=["Count", *titles, "Change"])
