"""What a check found, and how its estimate compares with that of the version before."""

import streamlit as st

from backend.check.job import result_of
from dashboard.inspector.kernels import show_limits
from dashboard.session import open_store
from dashboard.widgets.code_view import show_code
from dashboard.widgets.text import literal
from storage.records import StoredCandidate
from verification.check.result import CheckResult
from verification.estimate.words import Estimate, duration

_MOST_DESCRIBED = 20


def show_result(checked: StoredCandidate, result: CheckResult, *, is_stale: bool) -> None:
    with st.container(horizontal=True, gap="large", key="headline"):
        title = literal(f"Job {checked.job_id}, {checked.entry}") + ": out of date" * is_stale
        st.metric(title, result.status.replace("_", " ").capitalize(), width="content")
        if result.estimate:
            _show_estimate(checked, result.estimate)
    st.text(" ".join(f"{each}." for each in (result.message, *result.notes)))
    if result.findings:
        show_code("\n\n".join(map(result.describe, result.findings[:_MOST_DESCRIBED])), None)
    elif result.estimate:
        show_limits(result.estimate)
    if result.output.strip():
        st.caption("It printed:")
        show_code(result.output.strip(), None)


def _show_estimate(checked: StoredCandidate, estimate: Estimate) -> None:
    store, time = open_store(), estimate["estimated_microseconds"]
    parent = store.results.candidate(checked.parent_id or 0)
    before = result_of(store, store.jobs.get(parent.job_id)).estimate if parent else None
    is_alike = before and before["kernels"] and before["estimated_for"] == estimate["estimated_for"]
    change = time / before["estimated_microseconds"] - 1 if before and is_alike else 0
    st.metric(
        literal(f"Estimated for the {estimate['estimated_for']}"),
        duration(time),
        delta=f"{change:+.0%}" if abs(change) >= 0.01 else None,
        delta_color="inverse",
        delta_description=f"against job {parent.job_id}"
        if parent and abs(change) >= 0.01
        else None,
        width="content",
    )
