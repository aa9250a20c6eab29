"""Which candidates the Inspector shows. The URL holds the choice."""

from functools import partial

import streamlit as st

from backend.catalog import open_task
from dashboard.session import number_in_url, open_store
from storage.records import Result
from verification.core.objective import Objective

_OFFERED = 100
_NOBODY = 0


def choose_candidates(task_name: str) -> dict[str, int]:
    """None, one, or two to be set side by side, by their names in the URL."""
    results, linked = open_store().results, [number_in_url(x) for x in ("candidate", "beside")]
    task, built = open_task(task_name, {}).task, partial(results.newest_built, tasks=[task_name])
    best = results.fastest(task_name, task.variant, 1)
    named = [each for number in linked if number for each in built(0, also=number)]
    titles = {
        each.candidate_id: _title(each, task.objective) + ", the best" * (each in best)
        for each in (*best, *named, *built(_OFFERED, also=None))
    }
    if not titles:
        return {}
    first = _choose("Candidate", "candidate", titles, linked[0])
    second = _choose("Beside", "beside", {_NOBODY: "Nothing", **titles}, linked[1])
    return {"candidate": first} | ({"beside": second} if second else {})


def _choose(label: str, parameter: str, titles: dict[int, str], linked: int | None) -> int:
    key = f"inspected_{parameter}"
    st.session_state[key] = linked if linked in titles else next(iter(titles))
    return st.selectbox(
        label,
        list(titles),
        format_func=titles.__getitem__,
        key=key,
        width=400,
        on_change=lambda: st.query_params.update({parameter: str(st.session_state[key])}),
    )


def _title(result: Result, objective: Objective) -> str:
    """Only cycles are shown, as what a GPU kernel is ranked by depends on where it ran."""
    is_counted = result.objective and objective.metric == "cycles"
    outcome = objective.format(result.objective or 0) if is_counted else result.status
    return f"Candidate {result.candidate_id}: {result.entry}, {outcome}"
