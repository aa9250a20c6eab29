"""The page on which each kind of job is watched."""

import streamlit as st

from backend.catalog import kind_named
from dashboard.widgets.text import literal
from storage.records import Job
from verification.core.verdict import Verdict


def link_to(job: Job, label: str) -> None:
    page = kind_named(job.kind).page
    # How a page's URL selects what it shows.
    selections = {"pac": {"evaluation": str(job.id)}}
    st.page_link(
        f"{page}/view.py",
        label=literal(label),
        icon=":material/arrow_forward:",
        query_params=selections.get(page, {"job": str(job.id)}),
    )


def link_to_inspector(verdict: Verdict, candidate_id: int) -> None:
    if "cycles" in verdict.metrics or "estimate" in verdict.metrics:
        st.page_link(
            "inspector/view.py",
            label="See where its cycles go"
            if "cycles" in verdict.metrics
            else "See each line's cost",
            icon=":material/grid_on:",
            query_params={"candidate": str(candidate_id)},
        )
