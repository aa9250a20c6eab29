"""fast_p, over every problem that has a verdict on this device."""

import pandas as pd
import streamlit as st

from dashboard.figures import fast_p_figure
from dashboard.session import open_store
from dashboard.widgets.chart import live_chart
from verification.core.task import Task
from verification.tasks.operators.fast_p import Standing


def show_fast_p(task: Task) -> None:
    best = open_store().results.best_by_variant(task.name, f" on {task.device}")
    baseline = task.objective.baseline or 0
    standings = [Standing(correct, least and baseline / least) for correct, least in best]
    if not standings:
        st.text("fast_p is the share of problems that are correct, with a speedup above p.")
        return
    with st.container(key="short_chart"):
        live_chart(fast_p_figure(pd.DataFrame(standings)), key="fast_p", description="fast_p")
    st.caption("The best of each problem and size in the store. Untimed ones count only at p = 0.")
