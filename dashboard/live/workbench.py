"""The editor, the buttons that start and stop work, and the last evaluation's verdict."""

from collections.abc import Mapping

import streamlit as st

from backend.records import verdict_of_evaluation
from backend.submission import PERSON
from backend.tasks.kit import TaskKit
from dashboard import access, actions, pulse
from dashboard.editor import code_editor
from dashboard.live import draft as drafts
from dashboard.live.draft import Draft
from dashboard.session import job_in_url, open_store
from dashboard.widgets.text import refusal_toast, state_badge
from dashboard.widgets.verdict import show_verdict
from verification.candidate import Candidate
from verification.errors import InputError

Settings = Mapping[str, object]

_LONGEST_EDITABLE = 1_000_000


def show_editor(kit: TaskKit) -> Draft:
    starters = kit.starters()
    draft = drafts.current(next(iter(starters.values())))
    editable = len(draft.candidate.text) <= _LONGEST_EDITABLE
    with st.container(horizontal=True, vertical_alignment="center"):
        file_names = st.container()
        _ways_to_load(draft, starters)
        # The editor saves its own text, which is never a keystroke behind.
        wants_download = st.button("Download", disabled=not editable)
    if not editable:
        st.info("This file is too large to edit here. It can still be evaluated.")
    else:
        draft = _edit(draft, download=wants_download)
    file_names.text(" + ".join([draft.candidate.entry, *draft.companions]), wrap=False)
    return draft


def _edit(draft: Draft, *, download: bool) -> Draft:
    entry, text = draft.candidate.entry, draft.candidate.text
    context = {"entry": entry, "companions": draft.companions, "parent_id": draft.parent_id}
    edit = code_editor(
        entry, text, context, revision=draft.revision, download=download, key="editor"
    )
    if edit is None:
        return draft
    if edit.context_before_reload and not st.session_state.get("draft_restored"):
        st.session_state["draft_restored"] = True
        draft = drafts.restore(edit.text, **edit.context_before_reload)
    return drafts.type_into(draft, edit.text)


def _ways_to_load(draft: Draft, starters: Mapping[str, Candidate]) -> None:
    if drafts.has_replaced_edits():
        st.button("Restore my edits", type="tertiary", on_click=drafts.restore_replaced_edits)
    st.menu_button(
        "Examples",
        list(starters),
        key="example",
        on_click=lambda: drafts.load(starters[st.session_state["example"]]),
    )
    with st.popover("Upload"):
        key = f"upload_{draft.revision}"  # A new key empties it once its files are loaded.
        st.file_uploader(
            "A builder with the modules that it imports, a program or a plan",
            accept_multiple_files=True,
            key=key,
            on_change=_load_uploads,
            args=(key,),
        )


def _load_uploads(key: str) -> None:
    if uploads := {file.name: file.getvalue() for file in st.session_state[key]}:
        try:
            drafts.load(drafts.from_uploads(uploads))
        except InputError as error:
            refusal_toast(str(error))


def show_buttons(task: str, draft: Draft, evaluating: Settings, optimizing: Settings) -> None:
    off = not access.may_act()
    if st.button("Evaluate", icon=":material/fact_check:", disabled=off):
        _submit("evaluate", "evaluation", task, evaluating, draft)
    if st.button("Start optimization", icon=":material/play_arrow:", type="primary", disabled=off):
        _submit("optimize", "job", task, optimizing, draft)
    _stop_button(task)


def _submit(kind: str, url_parameter: str, task: str, settings: Settings, draft: Draft) -> None:
    # A search needs no candidate to start from, so an empty editor is no fault there.
    given = None if kind == "optimize" and not draft.candidate.text.strip() else draft.candidate
    if job := actions.submit(kind, task, settings, given, draft.parent_id):
        st.query_params[url_parameter] = str(job.id)
        if given:
            (stored,) = open_store().results.candidates_of(job.id, proposer=PERSON)
            drafts.stored_as(draft, stored.id)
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
        else:
            state_badge(job.state, f"Job {job.id}: {job.state}")
            st.text(job.message)
