"""Live Optimization: edit a kernel, evaluate it, start a search, and watch the best result fall."""

import streamlit as st

from backend.catalog import TASKS, open_task
from backend.jobs.options import EvaluateOptions, OptimizeOptions
from dashboard import pulse
from dashboard.live.history import show_history, show_open_candidate
from dashboard.live.progress import show_progress
from dashboard.live.workbench import show_buttons, show_editor, show_last_evaluation
from dashboard.session import job_in_url
from dashboard.widgets.options_form import options_form
from dashboard.widgets.text import literal
from verification.errors import InputError

TASK = "vliw"

results_column, editor_column = st.columns([11, 10], gap="large")
with editor_column:
    editor_area = st.container()
    button_row = st.container(horizontal=True)
    buttons = button_row.container(horizontal=True, width="content")
    with button_row.popover("Settings"):
        # A link to a run opens with that run's settings.
        linked = sorted(
            filter(None, map(job_in_url, ("job", "evaluation"))), key=lambda job: job.id
        )
        initial = {name: value for job in linked for name, value in job.settings.items()}
        optimizing = options_form(OptimizeOptions, initial, leave_out=("proposer",))
        task_settings: dict[str, object] = {}
        for model in TASKS[TASK].options:
            task_settings |= options_form(model, initial)
        evaluating = options_form(EvaluateOptions, {})
    try:
        kit = open_task(TASK, task_settings)
    except InputError as error:
        st.error(literal(f"Settings: {error}"))
        kit = open_task(TASK, {})
    with editor_area:
        draft = show_editor(kit)
    with buttons:
        show_buttons(TASK, draft, task_settings | evaluating, task_settings | optimizing)
    show_last_evaluation()
with results_column:
    pulse.live(lambda: show_progress(kit.task), every=1)

history_column, candidate_column = st.columns([11, 10], gap="large")
with history_column:
    pulse.live(lambda: show_history(kit.task), every=2)
with candidate_column:
    show_open_candidate()
