"""Live Optimization: edit a kernel, evaluate it, start a search, and watch the best result fall."""

import streamlit as st

from backend.runtime.options import EvaluateOptions
from dashboard import refresh
from dashboard.live.controls import show_buttons, show_last_evaluation
from dashboard.live.history import show_history, show_open_candidate
from dashboard.live.progress import offered_runs, show_progress
from dashboard.live.proposer_form import (
    choose_proposer,
    model_form,
    show_connection,
    time_limit_form,
)
from dashboard.live.sample import show_open_sample
from dashboard.widgets.editor.draft import Drafts
from dashboard.widgets.editor.panel import show_editor
from dashboard.widgets.options_form import options_form
from dashboard.widgets.task_choice import PROBLEM_CHOICE, choose_task, open_kit, task_form

PROMINENT = ("graph_type", "graph_size", "level", "graph", *PROBLEM_CHOICE)

results_column, editor_column = st.columns([11, 10], gap="large")
task_row = results_column.container(horizontal=True, vertical_alignment="bottom")
with task_row:
    task = choose_task()
with editor_column:
    editor_area = st.container()
    button_row = st.container(horizontal=True, vertical_alignment="center")
    buttons = button_row.container(horizontal=True, width="content")
    with button_row:
        proposer = choose_proposer()
        optimizing = {"proposer": proposer} | (model_form(task) if proposer == "llm" else {})
    can_start = proposer != "llm" or show_connection(optimizing)
    with button_row.popover("Settings"):
        optimizing |= time_limit_form(proposer)
        settings = task_form(task, dict.fromkeys(PROMINENT, task_row))
        evaluating = options_form(EvaluateOptions, {})
    drafts = Drafts(open_kit(task, settings))
    with editor_area:
        show_editor(drafts)
    with buttons:
        show_buttons(drafts, settings | evaluating, settings | optimizing if can_start else None)
    show_last_evaluation()
with results_column:
    runs = offered_runs(drafts.kit.task)
    refresh.live(lambda: show_progress(drafts.kit, settings, runs), seconds=1)

history_column, candidate_column = st.columns([11, 10], gap="large")
with history_column:
    refresh.live(lambda: show_history(drafts.kit.task), seconds=2)
with candidate_column:
    show_open_candidate(drafts)
show_open_sample(drafts)
