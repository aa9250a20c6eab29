"""Models: tune one, and take it away as a GGUF or Q4NX file."""

from functools import partial

import streamlit as st

from backend.doctor import examine_export
from dashboard import refresh
from dashboard.models.adapters import show_adapters
from dashboard.models.export import show_export
from dashboard.models.form import show_form
from dashboard.session import job_in_url, open_store
from dashboard.widgets.table import opening_table
from dashboard.widgets.text import literal
from dashboard.widgets.times import local_time
from storage.records import Job

LISTED = 200


def show_exports(jobs: list[Job]) -> None:
    st.subheader("Exports", anchor=False)
    newest = {job.settings["name"]: job for job in reversed(jobs)}
    rows = {
        job.id: {
            "Name": job.settings["name"],
            "State": job.state.value,
            "From": (job.settings["adapter"] or job.settings["data"]).rpartition("/")[2],
            "Type": job.settings["quant"],
            "When": f"{local_time(job.created_at):%b %d, %H:%M}",
        }
        for job in sorted(newest.values(), key=lambda job: -job.id)
    }
    opening_table(rows, parameter="job", numeric=())


def show_empty() -> None:
    st.subheader("No model is tuned yet", anchor=False)
    st.text(
        "Give it a name and some data. Tune and export trains a LoRA adapter, merges it, and makes "
        "a GGUF for llama.cpp, which it loads and questions."
    )
    for finding in examine_export():
        if finding.fix:
            st.info(literal(f"{finding.name}: {finding.fix}"))


jobs = open_store().jobs.newest(LISTED, kind="tune")
shown = job_in_url(kind="tune") or next(iter(jobs), None)
with st.container(horizontal=True, vertical_alignment="bottom"):
    show_form(shown)
if shown:
    refresh.every(1 if shown.state.active else None, partial(show_export, shown.id))
else:
    show_empty()
exports_column, adapters_column = st.columns([11, 10], gap="large")
if jobs:
    with exports_column:
        show_exports(jobs)
with adapters_column if jobs else exports_column:
    show_adapters()
