"""An exploration's headline, and its stages with their commands, times and files."""

from functools import partial

import streamlit as st

from backend.explorer.record import Exploration, Stage, exploration_of
from dashboard.session import open_store
from dashboard.widgets.code_view import show_code
from dashboard.widgets.text import literal, state_badge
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
