"""Which candidates the Inspector shows. The URL holds the choice."""

from functools import partial

import streamlit as st

from backend.catalog import open_task
from dashboard.session import open_store
from dashboard.url import candidate_in_url, keep_in_url
from storage.records import Result
from verification.core.objective import Objective
from verification.core.verdict import workload_in

_OFFERED = 100
_NOBODY = 0


def choose_candidates(task_name: str) -> dict[str, int]:
    """None, one, or two to be set side by side, by their names in the URL."""
    results, stored = open_store().results, map(candidate_in_url, ("candidate", "beside"))
    linked = [each.id if each else None for each in stored]
    task, built = open_task(task_name, {}).task, partial(results.newest_built, tasks=[task_name])
    best = results.fastest(task_name, task.variant, 1)
    named = [each for number in linked if number for each in built(0, also=number)]
    titles = {
        each.candidate_id: _title(each, task.objective) + ", the best" * (each in best)
        for each in (*best, *named, *built(_OFFERED, also=None))
    }
    for number in filter(None, linked):
        # It may be under evaluation, have failed to build, or be another task's.
        titles.setdefault(number, f"Candidate {number}")
    if not titles:
        return {}
    first = _choose("Candidate", "candidate", titles, linked[0])
    keep_in_url("candidate", first)
    second = _choose("Beside", "beside", {_NOBODY: "Nothing", **titles}, linked[1])
    return {"candidate": first} | ({"beside": second} if second else {})


def task_of(candidate_id: int) -> str:
    store = open_store()
    stored = store.results.candidate(candidate_id)
    return store.jobs.get(stored.job_id).task if stored else ""


def _choose(label: str, parameter: str, titles: dict[int, str], linked: int | None) -> int:
    key = f"inspected_{parameter}"
    st.session_state[key] = linked if linked in titles else next(iter(titles))
    return st.selectbox(
        label,
        list(titles),
        format_func=titles.__getitem__,
        key=key,
        width=470,
        on_change=lambda: keep_in_url(parameter, st.session_state[key]),
    )


def _title(result: Result, objective: Objective) -> str:
    """Only cycles are shown, as what a GPU kernel is ranked by depends on where it ran."""
    is_counted = result.objective and objective.metric == "cycles"
    status = result.status.replace("_", " ")
    outcome = objective.format(result.objective or 0) if is_counted else status
    workload = workload_in(result.variant) or f"the shape {result.variant}"
    return f"Candidate {result.candidate_id}: {result.entry}, {outcome}, on {workload}"
