"""The table of past candidates, and the one that is open."""

import difflib
from functools import partial
from pathlib import Path

import streamlit as st

from backend.catalog import open_task
from backend.records import as_candidate, verdict_of
from backend.submission import PERSON
from dashboard.live.draft import Drafts
from dashboard.session import number_in_url, open_store
from dashboard.table import opening_table
from dashboard.widgets.times import local_time
from dashboard.widgets.verdict import show_verdict
from storage.records import StoredCandidate
from verification.candidate import clean_code
from verification.task import Task

_LANGUAGES = {".json": "json", ".py": "python"}
_ROWS = 200
_CODE_HEIGHT = 360
# Highlighting and comparing grow slow past this.
_LONGEST_SHOWN = 100_000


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
    results = open_store().results
    query = results.fastest if order == "Fastest" else results.newest
    proposer = PERSON if order == "By a person" else None
    found = query(task.name, task.variant, _ROWS, proposer=proposer)
    if not found:
        st.caption("Each candidate that you evaluate, or that a search tries, is listed here.")
        return
    unit = task.objective.title
    rows = {
        each.candidate_id: {
            "Candidate": str(each.candidate_id),
            "Status": each.status.replace("_", " ") + (" (replay)" if each.replayed else ""),
            unit: "" if each.objective is None else f"{each.objective:,.12g}",
            "Reward": "" if each.reward is None else f"{each.reward:.3f}",
            "By": each.proposer,
            **({"File": each.entry} if task.objective.baseline is None else {}),
            "Parent": str(each.parent_id or ""),
            "Job": str(each.job_id),
            "When": f"{local_time(each.created_at):%b %d, %H:%M:%S}",
        }
        for each in found
    }
    opening_table(rows, parameter="candidate", numeric={unit, "Reward", "Parent", "Job"})


def show_open_candidate(drafts: Drafts) -> None:
    store, number = open_store(), number_in_url("candidate")
    stored = store.results.candidate(number) if number else None
    if stored is None:
        missing = f"There is no candidate {number}. " if number else ""
        st.caption(
            f"{missing}Click a row to see its code or plan, and how it differs from its parent."
        )
        return
    verdict = verdict_of(store, stored.id)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader(f"Candidate {stored.id}", anchor=False)
        candidate = as_candidate(stored)
        if store.jobs.get(stored.job_id).task == drafts.kit.task.name:
            st.button("Open in the editor", on_click=drafts.load, args=(candidate, stored.id))
        if verdict and verdict.correct:
            _export_menu(stored)

    code, changes, judged = st.tabs(["Code", "Difference from parent", "Verdict"])
    with code:
        for name, text in stored.files.items():
            if len(stored.files) > 1:
                st.text(name)
            _show_code(text, _LANGUAGES.get(Path(name).suffix, "cpp"))
    with changes:
        _show_difference(stored)
    with judged:
        if verdict:
            show_verdict(verdict)
        else:
            st.caption("It has not been evaluated.")


def _export_menu(stored: StoredCandidate) -> None:
    store = open_store()
    job = store.jobs.get(stored.job_id)
    read = partial(store.artifacts.read, stored.id)
    with st.popover("Export"):
        for name, export in open_task(job.task, job.settings).exporters.items():
            st.download_button(name, partial(export, read), name, "text/plain", on_click="ignore")


def _show_code(text: str, language: str) -> None:
    shown = text[:_LONGEST_SHOWN]
    height = _CODE_HEIGHT if shown.count("\n") > 16 else None
    st.code(shown, language, line_numbers=language != "diff", height=height)
    if len(text) > len(shown):
        st.caption(f"The first {len(shown):,} of {len(text):,} characters.")


def _show_difference(stored: StoredCandidate) -> None:
    parent = open_store().results.candidate(stored.parent_id) if stored.parent_id else None
    if parent is None:
        st.caption("It has no parent.")
    elif parent.digest == stored.digest:
        st.caption(f"It is the same as its parent, candidate {parent.id}.")
    else:
        _show_code(difference(parent, stored), "diff")


def difference(parent: StoredCandidate, child: StoredCandidate) -> str:
    pairs = {(parent.entry, child.entry)}
    pairs |= {(name, name) for each in (parent, child) for name in each.files if name != each.entry}
    lines: list[str] = []
    for old, new in sorted(pairs):
        before, after = (
            clean_code(each.files.get(name, "")) for each, name in ((parent, old), (child, new))
        )
        titles = f"{old} (candidate {parent.id})", f"{new} (candidate {child.id})"
        if before != after and max(len(before), len(after)) > _LONGEST_SHOWN:
            lines.append(f"{titles[1]} is too large to compare with {titles[0]}")
        else:
            lines += difflib.unified_diff(
                before.splitlines(), after.splitlines(), *titles, lineterm=""
            )
    return "\n".join(lines)
