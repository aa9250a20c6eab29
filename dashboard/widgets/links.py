"""The page on which each kind of job is watched."""

import streamlit as st

from dashboard.widgets.text import literal
from storage.records import RECORDING, Job
from verification.core.verdict import Verdict

_PAGES = {
    "optimize": ("live", "job"),
    "evaluate": ("pac", "evaluation"),
    "tune": ("models", "job"),
    "explore": ("explorer", "job"),
    RECORDING: ("replay", "job"),
}
_TRAINING = ("train", "script", "serve_env")


def link_to(job: Job, label: str) -> None:
    page, parameter = _PAGES.get(job.kind, ("jobs", "job"))
    selection = {parameter: str(job.id)}
    if job.kind in _TRAINING:
        page, selection = "training", {"task": job.task}
    st.page_link(
        f"{page}/view.py",
        label=literal(label),
        icon=":material/arrow_forward:",
        query_params=selection,
    )


def link_to_inspector(verdict: Verdict, candidate_id: int) -> None:
    if verdict.task == "vliw" and "cycles" in verdict.metrics:
        st.page_link(
            "inspector/view.py",
            label="See where its cycles go",
            icon=":material/grid_on:",
            query_params={"candidate": str(candidate_id)},
        )
