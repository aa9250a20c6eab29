"""The buttons that start and stop work, and the last evaluation's verdict."""

from collections.abc import Mapping

import streamlit as st

from backend.runtime.records import verdict_of_evaluation
from dashboard import access, actions, refresh
from dashboard.session import job_in_url, open_store
from dashboard.widgets.editor.draft import Drafts
from dashboard.widgets.links import link_to_inspector
from dashboard.widgets.text import state_badge
from dashboard.widgets.verdict import show_verdict
from storage.records import PERSON
from verification.core.candidate import Candidate

Settings = Mapping[str, object]


def show_buttons(drafts: Drafts, evaluating: Settings, optimizing: Settings | None) -> None:
    """Start optimization is disabled while `optimizing` is None."""
    off = not access.may_act()
    if st.button("Evaluate", icon=":material/fact_check:", disabled=off):
        _submit("evaluate", "evaluation", evaluating, drafts, drafts.current.candidate)
    off = off or optimizing is None
    if st.button("Start optimization", icon=":material/play_arrow:", type="primary", disabled=off):
        # A search needs no candidate to start from, so an empty editor is no fault here.
        start = drafts.current.candidate
        _submit("optimize", "job", optimizing or {}, drafts, start if start.text.strip() else None)
    _stop_button(drafts.kit.task.name)


def _submit(
    kind: str, url_parameter: str, settings: Settings, drafts: Drafts, given: Candidate | None
) -> None:
    if job := actions.submit(kind, drafts.kit.task.name, settings, given, drafts.current.parent_id):
        st.query_params[url_parameter] = str(job.id)
        if given:
            (stored,) = open_store().results.candidates_of(job.id, proposer=PERSON)
            drafts.stored_as(stored.id)
        st.rerun()  # Live parts must start to refresh, and the editor must learn its new parent.


def _stop_button(task: str) -> None:
    """Stops the jobs that this page shows; if those have ended, the newest search."""
    shown = [job_in_url("evaluation"), job_in_url("job")]
    active = [job for job in shown if job and job.state.active]
    active = active or open_store().jobs.newest(1, kind="optimize", task=task, active=True)
    off = not (active and access.may_act())
    ids = tuple(job.id for job in active)
    st.button("Stop", icon=":material/stop:", disabled=off, on_click=actions.stop, args=ids)


def show_last_evaluation() -> None:
    if job := job_in_url("evaluation"):
        refresh.when_done(lambda: _show_evaluation(job.id), job.id)
    else:
        st.caption("Evaluate builds the code in a sandbox and checks it on fresh random inputs.")


def _show_evaluation(job_id: int) -> None:
    store = open_store()
    job, verdict = store.jobs.get(job_id), verdict_of_evaluation(store, job_id)
    with st.container(border=True, key="verdict"):
        if verdict:
            show_verdict(verdict)
            if verdict.seed is not None:
                label = "See the evidence" if verdict.correct else "See the counterexample"
                st.page_link(
                    "pac/view.py",
                    label=label,
                    icon=":material/verified:",
                    query_params={"evaluation": str(job.id)},
                )
            for result in store.results.of_job(job_id, 1):
                link_to_inspector(verdict, result.candidate_id)
        else:
            state_badge(job.state, f"Job {job.id}: {job.state}")
            st.text(job.message)
