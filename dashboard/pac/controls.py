"""What to verify, and the buttons that start and stop it."""

from collections.abc import Mapping

import streamlit as st

from backend.runtime.records import as_candidate
from dashboard import access, actions
from dashboard.session import open_store
from dashboard.url import job_in_url, keep_in_url, number_in_url
from dashboard.widgets.editor import show_upload
from dashboard.widgets.editor.draft import Draft, Drafts
from storage.records import Job

_EDITOR = "The editor's"


def shown_job(task: str) -> Job | None:
    """The evaluation in the URL, or else the task's newest."""
    newest = iter(open_store().jobs.newest(1, kind="evaluate", task=task))
    if job := job_in_url("evaluation", kind="evaluate") or next(newest, None):
        keep_in_url("evaluation", job.id)
    return job


def choose_candidate(drafts: Drafts) -> Draft:
    results, task = open_store().results, drafts.kit.task
    best = [each.candidate_id for each in results.fastest(task.name, task.variant, 1)]
    offered = {_EDITOR: drafts.current}
    for number in filter(None, (number_in_url("candidate"), *best)):
        if stored := results.candidate(number):
            title = f"Candidate {number}" + (", the best" if number in best else "")
            offered[title] = Draft(as_candidate(stored), stored.id)
    offered |= {title: Draft(starter) for title, starter in drafts.kit.starters().items()}
    chosen = st.selectbox(
        "Kernel",
        list(offered),
        format_func=lambda title: (
            f"{title} {drafts.current.candidate.entry}" if title == _EDITOR else title
        ),
        # Whatever is loaded into the editor is what the visitor means to verify next.
        key=f"kernel_{task.name}_{drafts.current.revision}",
        width=240,
    )
    show_upload(drafts)
    return offered[chosen]


def show_buttons(task: str, settings: Mapping[str, object], chosen: Draft, job: Job | None) -> None:
    allowed = access.may_act()
    if st.button(
        "Run verification", icon=":material/play_arrow:", type="primary", disabled=not allowed
    ):
        verify(task, settings, chosen)
    active = (job.id,) if job and job.state.active else ()
    off = not (allowed and active)
    st.button("Stop", icon=":material/stop:", disabled=off, on_click=actions.stop, args=active)


def verify(task: str, settings: Mapping[str, object], draft: Draft) -> None:
    if job := actions.submit("evaluate", task, settings, draft.candidate, draft.parent_id):
        keep_in_url("evaluation", job.id)
        st.rerun()
