"""A verdict, stage by stage."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from backend.catalog import figures_of
from dashboard.widgets.tables import show_table
from dashboard.widgets.text import literal, state_badge
from verification.core.verdict import Verdict, marks_of, small_print
from verification.estimate.words import hints_of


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
    figures = figures_of(verdict)
    if figures.shares:
        for column, name in zip(st.columns(len(figures.shares)), figures.shares, strict=True):
            label = f"{name} {figures.title} {figures.texts[name]}"
            column.progress(figures.shares[name], literal(label))
    elif figures.texts:
        with st.container(horizontal=True, gap="medium"):
            for name, text in figures.texts.items():
                st.markdown(f"{text and f'**{text}** '}:gray[{literal(name)}]", width="content")
    if hints := hints_of(verdict.metrics["estimate"])[1:] if "estimate" in verdict.metrics else ():
        with st.expander(f"More hints ({len(hints)})"):
            st.markdown("\n".join(f"- {literal(each)}" for each in hints))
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
