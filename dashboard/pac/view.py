"""PAC Verification: choose epsilon and delta, run, and watch the bound tighten or break."""

from functools import partial

import streamlit as st

from backend.runtime.options import EvaluateOptions
from dashboard import refresh
from dashboard.pac.controls import choose_candidate, show_buttons, shown_job
from dashboard.pac.report import show_report
from dashboard.widgets.editor.draft import Drafts
from dashboard.widgets.options_form import options_form
from dashboard.widgets.task_choice import PROBLEM_CHOICE, choose_task, open_kit, task_form

with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
    task = choose_task()
    candidate_place, bounds, buttons = (
        st.container(horizontal=True, vertical_alignment="bottom", width="content")
        for _ in range(3)
    )
    with st.popover("Settings"):
        settings = task_form(
            task, dict.fromkeys((*PROBLEM_CHOICE, "epsilon", "delta"), bounds), leave_out=("level",)
        )
        settings |= options_form(EvaluateOptions, {})
drafts, job = Drafts(open_kit(task, settings)), shown_job(task)
with candidate_place:
    chosen = choose_candidate(drafts)
with buttons:
    show_buttons(task, settings, chosen, job)

if job:
    is_active = job.id in refresh.taken().active_jobs
    refresh.every(0.4 if is_active else None, partial(show_report, job.id, drafts))
else:
    st.subheader("Nothing has been verified yet", anchor=False)
    st.text(
        "Run verification checks a kernel on fresh random inputs. If none fails, then with "
        "confidence 1 - delta it fails on less than a share epsilon of such inputs."
    )
