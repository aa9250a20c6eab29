"""The table of past candidates, and the one that is open."""

from datetime import datetime, timedelta

import streamlit as st

from backend.catalog import open_task_of
from backend.runtime.options import RECHECK
from backend.runtime.records import as_candidate, verdict_of
from dashboard.session import open_store, revision, shared
from dashboard.url import candidate_in_url
from dashboard.widgets.code_view import show_code, show_difference
from dashboard.widgets.download import download_link
from dashboard.widgets.editor.draft import Drafts
from dashboard.widgets.links import link_to_inspector
from dashboard.widgets.table import opening_table
from dashboard.widgets.text import literal, local_time
from dashboard.widgets.verdict import show_verdict
from storage.records import Result, StoredCandidate
from verification.core.objective import Objective
from verification.core.task import Task

_ROWS = 200


def show_history(task: Task) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("History", anchor=False)
        order = st.segmented_control(
            "Rows",
            ["Newest", "Fastest", "By a person"],
            default="Newest",
            required=True,
            key="rows",
            label_visibility="collapsed",
        )
    rows = _rows(task.name, task.variant, task.objective, order, revision(), local_time(0))
    if rows:
        numeric = {task.objective.title, "Reward", "Parent", "Job"}
        opening_table(rows, parameter="candidate", numeric=numeric)
    else:
        st.caption("Each candidate that you evaluate, or that a search tries, is listed here.")


@shared
def _rows(
    task: str, variant: str, objective: Objective, order: str | None, revision: int, epoch: datetime
) -> dict[int, dict[str, str]]:
    results = open_store().results
    query = results.fastest if order == "Fastest" else results.newest
    found = query(task, variant, _ROWS, by_hand=order == "By a person")
    jobs = open_store().jobs.with_ids({each.job_id for each in found})
    authors = {number: job.settings.get("author") for number, job in jobs.items()}
    return {
        each.candidate_id: {
            "Candidate": str(each.candidate_id),
            "Status": _status_of(each),
            objective.title: "" if each.objective is None else f"{each.objective:,.12g}",
            "Reward": "" if each.reward is None else f"{each.reward:.3f}",
            "By": authors.get(each.job_id) or each.proposer,
            **({"File": each.entry} if objective.baseline is None else {}),
            "Parent": str(each.parent_id or ""),
            "Job": str(each.job_id),
            "When": f"{epoch + timedelta(seconds=each.created_at):%b %d, %H:%M:%S}",
        }
        for each in found
    }


def _status_of(result: Result) -> str:
    caveat = result.mark or (result.replayed and "replay")
    return result.status.replace("_", " ") + (f" ({caveat})" if caveat else "")


def show_open_candidate(drafts: Drafts) -> None:
    store, stored = open_store(), candidate_in_url()
    if stored is None:
        st.caption("Click a row to see its code or plan, and how it differs from its parent.")
        return
    verdict = verdict_of(store, stored.id)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"Candidate {stored.id}", anchor=False)
        candidate = as_candidate(stored)
        if store.jobs.get(stored.job_id).task == drafts.kit.task.name:
            st.button("Open in the editor", on_click=drafts.load, args=(candidate, stored.id))
        if verdict and verdict.correct:
            _export_menu(stored)
        if verdict:
            link_to_inspector(verdict, stored.id)

    for later in store.results.children(stored.id, RECHECK)[-1:]:
        status = later.status.replace("_", " ")
        st.info(literal(f"A recheck found it {status}: see candidate {later.candidate_id}."))

    code, changes, judged = st.tabs(["Code", "Difference from parent", "Verdict"])
    with code:
        for name, text in stored.files.items():
            if len(stored.files) > 1:
                st.text(name)
            show_code(text, name)
    with changes:
        show_difference(stored, stored.parent_id)
    with judged:
        if verdict:
            show_verdict(verdict, "candidate")
        else:
            st.caption("It has not been evaluated.")


def _export_menu(stored: StoredCandidate) -> None:
    store = open_store()
    job = store.jobs.get(stored.job_id)
    with st.popover("Export"):
        for name in open_task_of(job).exporters:
            download_link(name, f"candidates/{stored.id}/exports/{name}")
