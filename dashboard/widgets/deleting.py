"""The button that deletes a job, once the visitor has seen what that removes."""

import streamlit as st

from dashboard import access, actions
from dashboard.session import open_store
from dashboard.url import keep_in_url
from storage.errors import StoreError
from storage.records import Job

_ASKED = "job_to_delete"


def delete_button(job: Job, label: str = "Delete") -> None:
    """Keyed by its job, so that a click never lands on one that has just taken this place."""
    off = job.state.active or not access.may_act()
    if st.button(label, key=f"delete_{job.id}", icon=":material/delete:", disabled=off):
        st.session_state[_ASKED] = job.id
        st.rerun()


def show_question() -> None:
    """Outside any fragment, so that a refresh does not close it."""
    if job_id := st.session_state.get(_ASKED):
        st.dialog(f"Delete job {job_id}?", on_dismiss=_dismiss)(_ask)(job_id)


def _ask(job_id: int) -> None:
    try:
        st.text(f"This deletes {open_store().deletions.plan([job_id])} It cannot be undone.")
    except StoreError as error:
        st.text(f"It cannot be deleted: {error}.")
        return
    if st.button("Delete for good", type="primary") and actions.delete(job_id):
        if st.query_params.get("job") == str(job_id):
            keep_in_url("job", None)
        _dismiss()
        st.rerun()


def _dismiss() -> None:
    st.session_state.pop(_ASKED, None)
