"""Which candidates the inspector shows. The URL holds the choice."""

import streamlit as st

from backend.catalog import open_task
from dashboard.session import number_in_url, open_store
from storage.records import Result

TASK = "vliw"

_OFFERED = 100
_NOBODY = 0


def choose_candidates() -> dict[str, int]:
    """None, one, or two to be set side by side, by their names in the URL."""
    results, linked = open_store().results, [number_in_url(x) for x in ("candidate", "beside")]
    best = results.fastest(TASK, open_task(TASK, {}).task.variant, 1)
    named = [
        each
        for number in linked
        if number
        for each in results.newest_built(0, tasks=[TASK], also=number)
    ]
    newest = results.newest_built(_OFFERED, tasks=[TASK], also=None)
    titles = {each.candidate_id: _title(each, each in best) for each in (*best, *named, *newest)}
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
        width=460,
        on_change=lambda: st.query_params.update({parameter: str(st.session_state[key])}),
    )


def _title(result: Result, is_best: bool) -> str:
    outcome = f"{result.objective:,.0f} cycles" if result.objective else result.status
    return f"Candidate {result.candidate_id}: {result.entry}, {outcome}" + ", the best" * is_best
