"""A verdict, stage by stage."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from dashboard.widgets.tables import show_table
from dashboard.widgets.text import literal, state_badge
from verification.core.verdict import Verdict, counters_of, differences_of, marks_of, small_print


def show_verdict(verdict: Verdict, place: str = "main") -> None:
    """`place` tells it from others on the page."""
    with st.container(horizontal=True, vertical_alignment="center"):
        state_badge(verdict.status)
        for mark in marks_of(verdict):
            state_badge("warning", mark)
        st.caption(literal(small_print(replace(verdict, imported=False, overturned=False))))
    st.text(verdict.message)
    for column, stage in zip(st.columns(len(verdict.stages)), verdict.stages, strict=True):
        with column, st.container(gap="xxsmall"):
            state_badge(stage.outcome, stage.name)
            passed = f"{stage.detail} ({stage.seconds:.2f}\N{NO-BREAK SPACE}s)"
            st.caption(literal(passed) if stage.outcome == "passed" else stage.outcome)
    if slot_use := verdict.metrics.get("slot_use"):
        for column, (engine, share) in zip(
            st.columns(len(slot_use)), slot_use.items(), strict=True
        ):
            column.progress(share, literal(f"{engine} slots {share:.0%}"))
    if counters := counters_of(verdict):
        with st.container(horizontal=True, gap="medium"):
            for name, value in counters.items():
                st.markdown(f"**{value}** :gray[{name}]", width="content")
    if differences := differences_of(verdict):
        st.caption(literal(differences))
    if kernels := verdict.metrics.get("kernels"):
        with st.expander("Registers, shared memory and spills"):
            table = pd.DataFrame(kernels).drop(columns="symbol")
            table = table.rename(columns=lambda name: name.replace("_", " "))
            show_table(table, "kernels", key=f"kernels_{place}")
    if verdict.output.strip():
        with st.expander(
            "What it printed" if verdict.seed is not None else "What the build printed"
        ):
            st.code(verdict.output, language=None, height=200)
