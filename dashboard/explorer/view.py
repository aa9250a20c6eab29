"""Compiler Explorer: compile a model or a kernel, and read what each stage made of it."""

from collections.abc import Mapping, Sequence
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from backend.explorer.iree import INSTALL_HINT, missing_packages
from backend.explorer.record import Exploration, Stage, exploration_of
from backend.explorer.sources import ExplorerSources
from dashboard import refresh
from dashboard.explorer.controls import (
    KIND,
    SECOND,
    show_comparison_menu,
    show_controls,
)
from dashboard.explorer.kernels import choose_kernel, show_kernel
from dashboard.session import open_store
from dashboard.url import job_in_url, keep_in_url
from dashboard.widgets.code_view import show_code
from dashboard.widgets.download import download_link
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
                download_link(name, f"jobs/{job_id}/artifacts/{name}")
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


def show_compiled(jobs: Mapping[str, Job], places: Sequence[DeltaGenerator]) -> None:
    """By their sides. Their charts get one scale."""
    ended = {side: job for side, job in jobs.items() if not job.state.active}
    found = {side: x for side, job in ended.items() if (x := exploration_of(open_store(), job.id))}
    chosen = {}
    for side, place in zip(jobs, places, strict=True):
        if side in found and found[side].kernels:
            with place:
                chosen[side] = place, choose_kernel(jobs[side].id, found[side], side=side)
    top = max((n for _, each in chosen.values() for n in each.kernel.mix.values()), default=1)
    for side, (place, each) in chosen.items():
        with place:
            show_kernel(each, top, side=side)


def follow_stages(job: Job, side: str) -> None:
    is_active = job.id in refresh.taken().active_jobs
    refresh.every(0.5 if is_active else None, partial(show_stages, job.id, side))


editing = Editing("explorer", ExplorerSources())
second = job_in_url(SECOND, kind=KIND)
if first := job_in_url(kind=KIND) or editing.job_of_its_code(KIND):
    keep_in_url("job", first.id)
    editing.follow(first)

results_column, editor_column = st.columns([11, 10], gap="large")
with editor_column, st.container(gap="xsmall"):
    compile_it = show_controls(editing, first)
    if show_editor(editing):
        compile_it()
with results_column:
    compiled = [x.digest for x in open_store().results.candidates_of(first.id)] if first else []
    if compiled and editing.current.candidate.digest not in compiled:
        st.warning(
            "These results are out of date: the editor's code differs from what was compiled."
        )
        st.button("Open the compiled code", on_click=editing.load_from, args=(first,))
    follow_stages(first, "first") if first else show_empty()

if first:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("Kernels", anchor=False)
        show_comparison_menu(first, is_comparing=second is not None)
    if second is None:
        show_compiled({"first": first}, [st.container()])
    else:
        pair = {"left": first, "right": second}
        for (side, job), top in zip(pair.items(), st.columns(2, gap="large"), strict=True):
            with top:
                follow_stages(job, side)
        show_compiled(pair, st.columns(2, gap="large"))
