"""Leaderboard: each name's best result on one workload, and how the lead changed."""

from functools import partial

import streamlit as st

from backend.catalog import TASKS
from backend.leaderboard import is_estimated
from dashboard import refresh
from dashboard.leaderboard.figures import lead_figure
from dashboard.leaderboard.table import show_ranking, shown_at
from dashboard.session import open_store, revision
from dashboard.url import NotFoundError, keep_in_url
from dashboard.widgets.chart import live_chart
from dashboard.widgets.task_choice import choose_task
from dashboard.widgets.text import literal, local_time

_OPEN_TO_ALL = "Names are not authenticated, and every visitor can read every entry's code."
_ESTIMATED = "These are estimates from the emulator, and no measured times. "


def choose_workload(task: str) -> str | None:
    variants, named = open_store().tallies.correct_variants(task), st.query_params.get("workload")
    if named and named not in variants:
        raise NotFoundError("result on the workload", named)
    if not variants:
        return None
    chosen = st.session_state["workload"] = named or variants[0]
    keep_in_url("task", task)
    keep_in_url("workload", chosen)
    return st.selectbox(
        "Workload",
        variants,
        format_func=TASKS[task].variant_in_words,
        key="workload",
        on_change=lambda: keep_in_url("workload", st.session_state["workload"]),
        width=480,
    )


def show_board(task: str, variant: str) -> None:
    if not (shown := shown_at(task, variant, revision())):
        show_absence(task, "Correct entries are here, but none has a result that can be ranked.")
        return
    ranking, lead = st.columns([11, 10], gap="large")
    with ranking:
        show_ranking(shown.table)
    with lead:
        first = shown.table.iloc[0]
        with st.container(key="headline"), st.container(key="long_headline"):
            st.metric(literal(f"{first['Name']} leads on {shown.workload}"), first["Result"])
        figure = lead_figure(shown.leads, shown.objective.unit, local_time(0))
        with st.container(key="lead_chart"):
            live_chart(figure, key=f"lead_{task}_{variant}", description="The lead over time")
        st.caption(_ESTIMATED * is_estimated(variant) + _OPEN_TO_ALL)


def show_absence(task: str, why: str) -> None:
    st.subheader("Nobody is ranked yet", anchor=False)
    st.text(f"{why} {_OPEN_TO_ALL}")
    label, icon = "Type your name beside the editor, and evaluate", ":material/arrow_forward:"
    st.page_link("live/view.py", label=label, icon=icon, query_params={"task": task})


with st.container(horizontal=True, vertical_alignment="bottom"):
    chosen_task = choose_task()
    chosen_variant = choose_workload(chosen_task)
if chosen_variant:
    refresh.live(partial(show_board, chosen_task, chosen_variant), seconds=2)
else:
    show_absence(chosen_task, "Each name's best correct result is ranked here.")
    refresh.rerun_when(lambda: bool(open_store().tallies.correct_variants(chosen_task)), 2)
