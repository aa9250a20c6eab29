"""The editor, the buttons that start and stop work, and the last evaluation's verdict."""

from collections.abc import Mapping

import streamlit as st

from backend.records import verdict_of_evaluation
from backend.submission import PERSON
from dashboard import access, actions, pulse
from dashboard.editor import code_editor
from dashboard.live.draft import Drafts
from dashboard.session import job_in_url, open_store
from dashboard.widgets.text import refusal_toast, state_badge
from dashboard.widgets.verdict import show_verdict
from verification.errors import InputError

Settings = Mapping[str, object]

_LONGEST_EDITABLE = 1_000_000


def show_editor(drafts: Drafts) -> None:
    editable = len(drafts.current.candidate.text) <= _LONGEST_EDITABLE
    with st.container(horizontal=True, vertical_alignment="center"):
        file_names = st.container()
        _ways_to_load(drafts)
        # The editor saves its own text, which is never a keystroke behind.
        wants_download = st.button("Download", disabled=not editable)
    if not editable:
        st.info("This file is too large to edit here. It can still be evaluated.")
    else:
        _edit(drafts, download=wants_download)
    draft = drafts.current
    file_names.text(" + ".join([draft.candidate.entry, *draft.companions]), wrap=False)


def _edit(drafts: Drafts, *, download: bool) -> None:
    draft, key = drafts.current, f"editor_{drafts.kit.task.name}"
    entry, text = draft.candidate.entry, draft.candidate.text
    context = {"entry": entry, "companions": draft.companions, "parent_id": draft.parent_id}
    edit = code_editor(entry, text, context, revision=draft.revision, download=download, key=key)
    if edit is None:
        return
    if edit.context_before_reload and not st.session_state.get(f"{key}_restored"):
        st.session_state[f"{key}_restored"] = True
        drafts.restore(edit.text, **edit.context_before_reload)
    drafts.type(edit.text)


def _ways_to_load(drafts: Drafts) -> None:
    if drafts.has_replaced_edits:
        st.button("Restore my edits", type="tertiary", on_click=drafts.restore_replaced_edits)
    starters, key = drafts.kit.starters(), f"example_{drafts.kit.task.name}"
    st.menu_button(
        "Examples",
        list(starters),
        key=key,
        on_click=lambda: drafts.load(starters[st.session_state[key]]),
    )
    show_upload(drafts)


def show_upload(drafts: Drafts) -> None:
    # A new key empties it once its files are loaded.
    key = f"upload_{drafts.kit.task.name}_{drafts.current.revision}"

    def load() -> None:
        if uploads := {file.name: file.getvalue() for file in st.session_state[key]}:
            try:
                drafts.load_uploads(uploads)
            except InputError as error:
                refusal_toast(str(error))

    with st.popover("Upload"):
        st.file_uploader(drafts.kit.uploads, accept_multiple_files=True, key=key, on_change=load)


def show_buttons(drafts: Drafts, evaluating: Settings, optimizing: Settings | None) -> None:
    """With no settings for it, an optimization cannot start."""
    off = not access.may_act()
    if st.button("Evaluate", icon=":material/fact_check:", disabled=off):
        _submit("evaluate", "evaluation", evaluating, drafts)
    off = off or optimizing is None
    if st.button("Start optimization", icon=":material/play_arrow:", type="primary", disabled=off):
        _submit("optimize", "job", optimizing or {}, drafts)
    _stop_button(drafts.kit.task.name)


def _submit(kind: str, url_parameter: str, settings: Settings, drafts: Drafts) -> None:
    draft = drafts.current
    # A search needs no candidate to start from, so an empty editor is no fault there.
    given = None if kind == "optimize" and not draft.candidate.text.strip() else draft.candidate
    if job := actions.submit(kind, drafts.kit.task.name, settings, given, draft.parent_id):
        st.query_params[url_parameter] = str(job.id)
        if given:
            (stored,) = open_store().results.candidates_of(job.id, proposer=PERSON)
            drafts.stored_as(stored.id)
        st.rerun()  # Live parts must start to refresh, and the editor must learn its new parent.


def _stop_button(task: str) -> None:
    """Stops the jobs that this page shows; if those have ended, the newest search."""
    shown = [job_in_url("evaluation"), job_in_url("job")]
    active = [job for job in shown if job and job.state.active]
    active = active or open_store().jobs.newest(1, kind="optimize", task=task, active=True)
    off = not (active and access.may_act())
    ids = tuple(job.id for job in active)
    st.button("Stop", icon=":material/stop:", disabled=off, on_click=actions.stop, args=ids)


def show_last_evaluation() -> None:
    if job := job_in_url("evaluation"):
        pulse.when_done(lambda: _show_evaluation(job.id), job.id)
    else:
        st.caption("Evaluate builds the code in a sandbox and checks it on fresh random inputs.")


def _show_evaluation(job_id: int) -> None:
    store = open_store()
    job, verdict = store.jobs.get(job_id), verdict_of_evaluation(store, job_id)
    with st.container(border=True, key="verdict"):
        if verdict:
            show_verdict(verdict)
            if verdict.seed is not None:
                label = "See the evidence" if verdict.correct else "See the counterexample"
                st.page_link(
                    "views/pac.py",
                    label=label,
                    icon=":material/verified:",
                    query_params={"evaluation": str(job.id)},
                )
        else:
            state_badge(job.state, f"Job {job.id}: {job.state}")
            st.text(job.message)
