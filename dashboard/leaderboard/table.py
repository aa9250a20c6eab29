"""The ranking, in type large enough for the back of a room."""

from html import escape
from typing import NamedTuple

import pandas as pd
import streamlit as st

from backend.catalog import ranking_of
from backend.leaderboard import Entry, Leaderboard, leaderboard_of, leads_of, relaxed_checks
from backend.runtime.records import verdict_of
from dashboard.live.headline import with_measured_baseline
from dashboard.live.progress import last_retraction
from dashboard.session import open_store, shared
from dashboard.widgets.tables import csv_button
from verification.core.objective import Objective

_MOST_SHOWN = 100


class Shown(NamedTuple):
    leads: list[Entry]
    objective: Objective
    workload: str
    table: pd.DataFrame


@shared
def shown_at(task: str, variant: str, revision: int) -> Shown | None:
    store = open_store()
    if not (board := leaderboard_of(store, task, variant)).entries:
        return None
    best = board.entries[0].result
    objective, workload = ranking_of(store.jobs.get(best.job_id), variant)
    objective = with_measured_baseline(objective, verdict_of(store, best.candidate_id))
    leads = _leads(task, variant, best.candidate_id, last_retraction(task))
    return Shown(leads, objective, workload, _table_of(board, objective))


@shared
def _leads(task: str, variant: str, best_id: int, last_retraction: object) -> list[Entry]:
    return leads_of(open_store(), task, variant)


def _table_of(board: Leaderboard, objective: Objective) -> pd.DataFrame:
    store, rows = open_store(), []
    jobs = store.jobs.with_ids({each.result.job_id for each in board.entries})
    for entry in board.entries:
        verdict = verdict_of(store, entry.result.candidate_id)
        inputs = verdict.pac.samples if verdict and verdict.pac else 0
        relaxed = ", ".join(relaxed_checks(jobs[entry.result.job_id]))
        rows.append(
            {
                "Place": board.place_of(entry),
                "Name": entry.name,
                "Kind": entry.kind,
                "Result": objective.format(entry.result.objective or 0),
                "Checked on": f"{inputs:,} inputs" + (relaxed and f", with {relaxed}"),
                "Candidate": entry.result.candidate_id,
            }
        )
    return pd.DataFrame(rows)


def show_ranking(table: pd.DataFrame) -> None:
    rows = (
        f'<tr><td>{place}</td><th><a href="live?candidate={number}">{escape(name)}</a></th>'
        f"<td><small>{escape(kind)}<br>{escape(checked)}</small></td><td>{escape(result)}</td></tr>"
        for place, name, kind, result, checked, number in table[:_MOST_SHOWN].to_numpy()
    )
    st.html(f'<table class="ranking" aria-label="Ranking">{"".join(rows)}</table>')
    if len(table) > _MOST_SHOWN:
        st.caption(f"The CSV has all {len(table):,} names.")
    csv_button(lambda: table, "leaderboard", key="leaderboard")
