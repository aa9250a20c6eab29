"""Inspector: where each cycle of a `vliw` program goes."""

import streamlit as st

from dashboard.inspector.candidate import show_candidate
from dashboard.inspector.choice import choose_candidates
from dashboard.inspector.search import show_search

with st.container(horizontal=True):
    chosen = choose_candidates()
if chosen:
    columns = st.columns(len(chosen), gap="large")
    for number, parameter, column in zip(chosen, ("candidate", "beside"), columns, strict=False):
        with column:
            show_candidate(number, parameter, is_wide=len(chosen) == 1)
    show_search(chosen[0])
else:
    st.subheader("There is nothing to inspect yet", anchor=False)
    st.text(
        "Evaluate or optimize a VLIW kernel on Live Optimization. This page then shows what each "
        "engine does in each cycle, and what keeps the program from being faster."
    )
