"""Check: edit any CUDA program, and see its races, its memory faults and its slow lines."""

from functools import partial

import streamlit as st

from backend.check.job import result_of
from backend.check.sources import CheckSources
from dashboard import access, actions, refresh
from dashboard.check.machine_code import show_machine_code
from dashboard.check.result import show_result
from dashboard.session import open_store
from dashboard.url import job_in_url, keep_in_url
from dashboard.widgets.editor import show_editor, show_ways_to_load
from dashboard.widgets.editor.draft import Editing
from dashboard.widgets.editor.marks import Judgement
from dashboard.widgets.options_form import options_form
from dashboard.widgets.text import literal
from verification.check.options import CheckOptions

KIND = "check"

store, editing = open_store(), Editing(KIND, CheckSources())
if job := job_in_url(kind=KIND) or editing.job_of_its_code(KIND):
    keep_in_url("job", job.id)
    editing.follow(job)
checked = store.results.candidates_of(job.id)[0] if job else None
result = result_of(store, job) if job and not job.state.active else None

editor_column, results_column = st.columns([11, 9], gap="medium")
with editor_column:
    with st.container(horizontal=True, vertical_alignment="center"):
        allowed, active = access.may_act(), (job.id,) if job and job.state.active else ()
        is_asked = st.button(
            "Check", icon=":material/fact_check:", type="primary", disabled=not allowed
        )
        st.button("Stop", disabled=not (allowed and active), on_click=actions.stop, args=active)
        with st.popover("Settings"):
            initial = job.settings if job else {}
            settings = options_form(CheckOptions, initial, leave_out=("profile",), scope=KIND)
        show_ways_to_load(editing)
    judgement = Judgement.of_check(checked, result) if checked and result else None
    is_asked |= show_editor(editing, judgement)

draft = editing.current
if is_asked and (
    new := actions.submit(KIND, "", settings | {"profile": True}, draft.candidate, draft.parent_id)
):
    editing.stored_in(new)
    keep_in_url("job", new.id)
    st.rerun()


def show_progress(job_id: int) -> None:
    now = store.jobs.get(job_id)
    st.info(literal(f"Job {now.id} is {now.state}. {now.message}"), icon=":material/hourglass_top:")


with results_column:
    view = st.segmented_control(
        "View",
        ["Result", "PTX", "SASS"],
        default="Result",
        required=True,
        label_visibility="collapsed",
    )
    if view != "Result":
        show_machine_code(draft, str(settings["arch"]), is_ptx=view == "PTX")
    elif checked and result:
        if is_stale := checked.digest != draft.candidate.digest:
            st.button("Open the checked code", on_click=editing.load_from, args=(job,))
        show_result(checked, result, is_stale=is_stale)
    elif job:
        refresh.when_done(partial(show_progress, job.id), job.id)
    else:
        st.subheader("Nothing is checked yet", anchor=False)
        st.text(
            "Check builds the editor's program and runs it with no GPU. Races and memory faults "
            "are marked on their lines, and each line's cost shows in the gutter."
        )
