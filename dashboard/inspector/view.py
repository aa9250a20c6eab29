"""Inspector: where a candidate's time goes, by cycle for `vliw` and by line for a GPU kernel."""

import streamlit as st

from backend.catalog import GPU_TASKS
from dashboard.inspector.candidate import show_candidates
from dashboard.inspector.choice import choose_candidates, task_of
from dashboard.inspector.examples import show_examples
from dashboard.inspector.kernels import show_kernels
from dashboard.inspector.search import show_search
from dashboard.widgets.task_choice import choose_task

with st.container(horizontal=True, vertical_alignment="bottom"):
    task = choose_task()
    chosen = choose_candidates(task)
if not chosen:
    st.subheader("There is nothing to inspect yet", anchor=False)
    st.text(
        "Evaluate or optimize a kernel on Live Optimization. This page then shows where its time "
        "goes, and what keeps it from being faster."
    )
elif any(task_of(number) != task for number in chosen.values()):
    st.warning("Only candidates of one task can stand side by side.")
elif task in GPU_TASKS:
    show_kernels(chosen)
else:
    show_candidates(chosen)
    show_search(chosen["candidate"])
if task in GPU_TASKS:
    show_examples(task, chosen.get("candidate"))
