"""A verdict, stage by stage."""

import streamlit as st

from dashboard.widgets.text import state_badge
from verification.verdict import Verdict, small_print


def show_verdict(verdict: Verdict) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        state_badge(verdict.status)
        st.caption(small_print(verdict))
    st.text(verdict.message)
    for column, stage in zip(st.columns(len(verdict.stages)), verdict.stages, strict=True):
        with column, st.container(gap="xxsmall"):
            state_badge(stage.outcome, stage.name)
            passed = f"{stage.detail} ({stage.seconds:.2f}\N{NO-BREAK SPACE}s)"
            st.caption(passed if stage.outcome == "passed" else stage.outcome)
    if slot_use := verdict.metrics.get("slot_use"):
        for column, (engine, share) in zip(
            st.columns(len(slot_use)), slot_use.items(), strict=True
        ):
            column.progress(share, f"{engine} slots {share:.0%}")
    if verdict.output.strip():
        with st.expander("What it printed"):
            st.code(verdict.output, language=None, height=200)
