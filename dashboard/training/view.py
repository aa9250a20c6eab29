"""Training Monitor: start a run, and watch the model learn."""

import streamlit as st

from dashboard import refresh
from dashboard.training.controls import STARTED_HERE, choose_runs, show_controls, show_data_set
from dashboard.training.monitor import show_runs
from dashboard.widgets.task_choice import choose_task, open_kit

with st.container(horizontal=True, vertical_alignment="bottom"):
    task = choose_task()
    runs = choose_runs(task)
    show_controls(task, runs[0] if runs else None)
active = refresh.active_jobs()
is_preparing = any(
    each.kind in STARTED_HERE and each.id not in refresh.taken().newest_run for each in active
)
refresh.every(2 if is_preparing else None, lambda: show_data_set(task))

if runs:
    objective = open_kit(task, {}).task.objective
    is_learning = {each.job_id for each in runs} & {each.id for each in active}
    refresh.every(2 if is_learning else None, lambda: show_runs([x.name for x in runs], objective))
else:
    st.subheader("No training run yet", anchor=False)
    st.text(
        "Start training runs GRPO on this task's verified reward. Without a GPU, a small model "
        "learns to write plans for the VLIW compiler."
    )
