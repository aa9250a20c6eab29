"""Compiles a draft after each pause in typing."""

from concurrent.futures import Future

import streamlit as st

from backend.diagnostics import Error
from dashboard import access, actions, refresh
from dashboard.widgets.editor.draft import Draft
from dashboard.widgets.editor.marks import Mark

_KEY, _QUICK_SECONDS, _POLL_SECONDS = "compiling", 0.05, 0.15


def errors_so_far(draft: Draft) -> list[Mark] | None:
    """None while the compiler is at work. The page then runs again as soon as it has ended."""
    if not (draft.edited and access.may_act()):
        return []
    future: Future[list[Error]] | None
    revision, future = st.session_state.get(_KEY, (None, None))
    if revision != draft.revision:
        if future:
            future.cancel()
        st.session_state[_KEY] = draft.revision, (future := actions.diagnose(draft.candidate))
    if not future:
        return []
    try:
        failure = future.exception(_QUICK_SECONDS)
    except TimeoutError:
        refresh.rerun_when(future.done, _POLL_SECONDS)
        return None
    if failure:
        return [Mark("info", f"It cannot be compiled here: {failure}", [])]
    return [Mark("error", text, [place]) for place, text in future.result()]
