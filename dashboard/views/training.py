"""Training Monitor: start a run, and watch the model learn."""

import streamlit as st

from dashboard import pulse
from dashboard.task_choice import choose_task, open_kit
from dashboard.training.controls import choose_runs, show_controls, show_data_set
from dashboard.training.monitor import show_runs

with st.container(horizontal=True, vertical_alignment="bottom"):
    task = choose_task()
    runs = choose_runs(task)
    show_controls(task, runs[0] if runs else None)
pulse.live(lambda: show_data_set(task), seconds=2)

if runs:
    objective = open_kit(task, {}).task.objective
    pulse.live(lambda: show_runs([run.name for run in runs], objective), seconds=2)
else:
    st.subheader("No training run yet", anchor=False)
    st.text(
        "Start training runs GRPO on this task's verified reward. Without a GPU, a small model "
        "learns to write plans for the VLIW compiler."
    )
