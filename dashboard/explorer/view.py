"""Compiler Explorer: compile a model or a kernel, and read what each stage made of it."""

from functools import partial

import streamlit as st

from backend.explorer.python_tools import INSTALL_HINT, missing_packages
from backend.explorer.record import exploration_of
from backend.explorer.sources import ExplorerSources
from dashboard import refresh
from dashboard.explorer.controls import (
    KIND,
    SECOND,
    follow_link,
    show_comparison_menu,
    show_controls,
)
from dashboard.explorer.kernels import show_kernels
from dashboard.explorer.stages import show_stages
from dashboard.session import job_in_url, open_store
from dashboard.widgets.editor.draft import Editing
from dashboard.widgets.editor.panel import show_editor
from storage.records import Job


def show_empty() -> None:
    st.subheader("Nothing is compiled yet", anchor=False)
    st.text(
        "Compile takes the editor's PyTorch script through ONNX, MLIR and PTX to the instructions "
        "that a GPU runs. It takes CUDA too, and needs no GPU."
    )
    if missing := missing_packages():
        st.info(f"PyTorch scripts need {', '.join(missing)}. {INSTALL_HINT}")


def show_compiled(job: Job, side: str) -> None:
    found = None if job.state.active else exploration_of(open_store(), job.id)
    if found and found.kernels:
        show_kernels(job.id, found, side=side)


def follow_stages(job: Job, side: str) -> None:
    is_active = job.id in refresh.taken().active_jobs
    refresh.every(0.5 if is_active else None, partial(show_stages, job.id, side))


second = job_in_url(SECOND, kind=KIND)
# A comparison's own job is the newest, and is not the one that it is set beside.
newest = (job for job in open_store().jobs.newest(2, kind=KIND) if job != second)
first = job_in_url("job", kind=KIND) or next(newest, None)
editing = Editing("explorer", ExplorerSources())
if linked := job_in_url("job", kind=KIND):
    follow_link(editing, linked)

results_column, editor_column = st.columns([11, 10], gap="large")
with editor_column:
    show_editor(editing)
    show_controls(editing, first)
with results_column:
    follow_stages(first, "first") if first else show_empty()

if first:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Kernels", anchor=False)
        show_comparison_menu(first, is_comparing=second is not None)
    if second is None:
        show_compiled(first, "first")
    else:
        tops, bottoms = (st.columns(2, gap="large") for _ in range(2))
        for job, side, top, bottom in zip(
            (first, second), ("left", "right"), tops, bottoms, strict=True
        ):
            with top:
                follow_stages(job, side)
            with bottom:
                show_compiled(job, side)
