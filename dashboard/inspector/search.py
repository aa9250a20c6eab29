"""What the passes and parameters of a `vliw` search were worth."""

import streamlit as st

from backend.optimize.ablation import (
    ParameterImportance,
    SwitchEffect,
    parameter_importances,
    switch_effects,
)
from backend.runtime.records import as_candidate
from backend.tasks.vliw.plans import PLAN_FILE, VliwPlans
from dashboard.inspector.figures import dials_figure, switches_figure
from dashboard.session import open_store, shared
from dashboard.widgets.chart import live_chart

_MOST_TRIALS = 1000


def show_search(candidate_id: int) -> None:
    store = open_store()
    stored = store.results.candidate(candidate_id)
    if stored is None or stored.proposer != "search" or stored.entry != PLAN_FILE:
        return
    evaluated = sum(store.tallies.by_status(job_id=stored.job_id).values())
    switches, parameters = _ablations(stored.job_id, min(evaluated, _MOST_TRIALS))
    left, right = st.container(key="bar_charts").columns(2, gap="large")
    with left:
        st.subheader(f"What each pass was worth in job {stored.job_id}", anchor=False)
        if switches:
            live_chart(switches_figure(switches), key="passes", description="Passes")
        st.caption(
            "Each bar compares two plans that were run and differ in that pass alone: the best "
            "such pair. Their parameters are not tuned anew, so a bar can overstate a pass; and "
            "a pass may pay only together with a later one."
        )
    with right:
        st.subheader("Which parameters mattered", anchor=False)
        if parameters:
            live_chart(dials_figure(parameters), key="parameters", description="Parameters")
            st.caption(f"PED-ANOVA over {parameters[0].trials:,} plans with the best one's passes.")
        else:
            st.caption("Too few plans with the best one's passes have been run to tell.")


@shared
def _ablations(job_id: int, evaluated: int) -> tuple[list[SwitchEffect], list[ParameterImportance]]:
    results, plans = open_store().results, VliwPlans()
    cycles = {each.candidate_id: each.objective for each in results.of_job(job_id, evaluated)}
    tried = [
        (knobs, objective)
        for each in results.candidates_of(job_id, entry=PLAN_FILE, limit=evaluated)
        if (objective := cycles.get(each.id)) and (knobs := plans.knobs_of(as_candidate(each)))
    ]
    # An older search turned other parameters than today's.
    turned = {**plans.levels()["offload"].knobs, **plans.knobs}
    return list(switch_effects(turned, tried)), parameter_importances(turned, tried)
