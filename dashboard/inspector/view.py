"""Inspector: where each cycle of a `vliw` program goes."""

import streamlit as st

from dashboard.inspector.candidate import show_candidates
from dashboard.inspector.choice import choose_candidates
from dashboard.inspector.search import show_search

with st.container(horizontal=True):
    chosen = choose_candidates()
if chosen:
    show_candidates(chosen)
    show_search(chosen["candidate"])
else:
    st.subheader("There is nothing to inspect yet", anchor=False)
    st.text(
        "Evaluate or optimize a VLIW kernel on Live Optimization. This page then shows what each "
        "engine does in each cycle, and what keeps the program from being faster."
    )
