"""The PTX or SASS of the editor's code, from the Compiler Explorer's job."""

import streamlit as st

from backend.explorer.record import exploration_of
from dashboard import access, actions, refresh
from dashboard.session import open_store
from dashboard.widgets.editor.draft import Draft
from dashboard.widgets.text import literal

_KIND, _SEARCHED_JOBS, _SHOWN_BYTES, _HEIGHT = "explore", 10, 200_000, 540


def show_machine_code(draft: Draft, arch: str, *, is_ptx: bool) -> None:
    store, arch = open_store(), arch.removesuffix("a")
    jobs = store.jobs.newest(_SEARCHED_JOBS, kind=_KIND, digest=draft.candidate.digest)
    job = next((x for x in jobs if x.settings["arch"] == arch and not x.state.resumable), None)
    if not job:
        if st.button(f"Compile it for {arch}", disabled=not access.may_act()):
            actions.submit(_KIND, "", {"arch": arch}, draft.candidate)
            st.rerun()
        if jobs:
            st.caption(literal(f"Job {jobs[0].id} {jobs[0].state}: {jobs[0].message}"))
    elif job.state.active:
        refresh.when_done(lambda: st.caption(f"Job {job.id} is compiling it."), job.id)
    elif found := exploration_of(store, job.id):
        if failed := found.failure:
            st.error(literal(f"{failed.title}: {failed.error}"))
        for name in (x for x in found.files if x.endswith(".ptx" if is_ptx else ".sass")):
            text = store.artifacts.read_of_job(job.id, name)[:_SHOWN_BYTES].decode(errors="replace")
            st.code(_from_the_first_kernel(text), None, height=_HEIGHT)
        link = "See each line's instructions in the Compiler Explorer"
        st.page_link("explorer/view.py", label=link, query_params={"job": str(job.id)})


def _from_the_first_kernel(text: str) -> str:
    """With single spaces, so that it fits beside the source."""
    rows = [" ".join(row.split()) for row in text.splitlines() if row.strip()]
    first = next((n for n, row in enumerate(rows) if ".entry " in row or row[:6] == ".text."), 0)
    return "\n".join(rows[first:])
