"""Picks a stored candidate that is written for a GPU."""

import streamlit as st

from backend.catalog import GPU_TASKS
from dashboard.session import number_in_url, open_store
from storage.records import StoredCandidate

_OFFERED = 200


def choose_gpu_candidate(*, key: str, in_url: bool = False) -> StoredCandidate | None:
    """The newest are offered. The one in the URL comes first, however old."""
    store, linked = open_store(), number_in_url("candidate")
    found = store.results.newest_built(_OFFERED, tasks=list(GPU_TASKS), also=linked)
    titles = {
        each.candidate_id: f"Candidate {each.candidate_id}: {each.entry}, {each.status}"
        for each in found
    }
    if not titles:
        st.text("None is stored yet. Evaluate a WCC or operator kernel on Live Optimization.")
        return None
    if linked in titles and (in_url or key not in st.session_state):
        st.session_state[key] = linked
    chosen = st.selectbox(
        "Candidate",
        list(titles),
        format_func=titles.__getitem__,
        key=key,
        width=420,
        on_change=(lambda: st.query_params.update(candidate=str(st.session_state[key])))
        if in_url
        else None,
    )
    return store.results.candidate(chosen)
