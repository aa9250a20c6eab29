"""Compiler Explorer: compile a model or a kernel, and read what each stage made of it."""

from functools import partial

import streamlit as st

from backend.explorer.iree import INSTALL_HINT, missing_packages
from backend.explorer.record import Exploration, Stage, exploration_of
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
from dashboard.session import job_in_url, open_store
from dashboard.widgets.code_view import show_code
from dashboard.widgets.editor import show_editor
from dashboard.widgets.editor.draft import Editing
from dashboard.widgets.text import literal, state_badge
from storage.records import Job
from verification.cuda.device_code.targets import TARGETS

_TEXT_SUFFIXES = (".mlir", ".ptx", ".sass", ".s", ".ttir", ".ttgir")
_SHOWN_BYTES, _LONGEST_ROW = 2_000_000, 240


def show_stages(job_id: int, side: str) -> None:
    store = open_store()
    job, found = store.jobs.get(job_id), exploration_of(store, job_id)
    if found:
        _show_headline(found, side)
    if job.state.active:
        st.progress(job.progress, literal(f"Job {job.id} is {job.state}. {job.message}"))
    elif failed := found and found.failure:
        st.error(literal(f"{failed.title}: {failed.error}"), icon=":material/error:")
    elif job.state.resumable:
        state_badge(job.state, literal(f"Job {job.id} {job.state}: {job.message}"))
    for note in found.notes if found else ():
        st.info(literal(note), icon=":material/info:")
    if side == "left":
        return  # Its stages are at the top of the page.
    with st.container(gap="xsmall"):
        for place, stage in enumerate(found.stages if found else ()):
            _show_stage(job_id, stage, f"stage_{side}_{job_id}_{place}")


def _show_headline(found: Exploration, side: str) -> None:
    kernels, target = found.kernels, TARGETS[found.arch]
    st.text(f"{found.source} for {found.arch}")
    if kernels:
        main, *rest = st.columns([4, 3, 3, 3])
        with main, st.container(key="headline" if side == "first" else None):
            st.metric("Instructions", f"{sum(sum(each.mix.values()) for each in kernels):,}")
        rest[0].metric("Kernels", len(kernels))
        rest[1].metric("Most registers", max(each.registers for each in kernels))
        lowest = min(each.occupancy_on(target)[0] for each in kernels)
        rest[2].metric("Lowest occupancy", f"{lowest:.0%}")


def _show_stage(job_id: int, stage: Stage, key: str) -> None:
    passed = stage.outcome == "passed"
    time = f"cached, took {stage.seconds:.2f} s" if stage.cached else f"{stage.seconds:.2f} s"
    label = f"**{literal(stage.title)}** :gray[{time if stage.command else 'no tool'}]"
    icon = ":material/check_circle:" if passed else ":material/cancel:"
    panel = st.expander(label, expanded=not passed, icon=icon, key=key, on_change="rerun")
    if not panel.open:
        return
    with panel:
        if stage.command:
            st.code(stage.command, "bash", wrap_lines=True)
        if stage.output.strip() or not passed:
            show_code(stage.output.strip() or stage.error, None)
        with st.container(horizontal=True):
            for name in stage.files:
                read = partial(open_store().artifacts.read_of_job, job_id, name)
                st.download_button(
                    literal(name),
                    read,
                    name,
                    "application/octet-stream",
                    key=f"{key}_{name}",
                    icon=":material/download:",
                    on_click="ignore",
                )
        for name in (each for each in stage.files if each.endswith(_TEXT_SUFFIXES)):
            content = open_store().artifacts.read_of_job(job_id, name)[:_SHOWN_BYTES]
            rows = content.decode(errors="replace").splitlines()  # Weights make endless rows.
            show_code("\n".join(row[:_LONGEST_ROW] for row in rows), name)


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
