"""The best verified result of each task."""

from typing import NamedTuple

import streamlit as st

from backend.catalog import TASKS, open_task
from backend.runtime.records import verdict_of
from dashboard.live.headline import with_measured_baseline
from dashboard.session import open_store
from dashboard.shared import revision, shared
from dashboard.widgets.text import literal
from verification.core.errors import InputError


class Best(NamedTuple):
    candidate_id: int
    value: str
    speedup: str | None
    where: str


def show_bests() -> None:
    bests = _bests(revision())
    for column, (task, best) in zip(
        st.columns(len(bests), border=True), bests.items(), strict=True
    ):
        with column, st.container(key=f"best_{task}", gap="xsmall"):
            st.metric(
                f"Best verified: {task.upper()}",
                best and best.value,
                delta=best and best.speedup,
                delta_arrow="off",
                delta_color="off",
            )
            st.page_link(
                "live/view.py",
                label=literal(best.where) if best else "No result yet. Open its editor",
                icon=":material/arrow_forward:",
                query_params={"candidate": str(best.candidate_id)} if best else {"task": task},
            )


@shared
def _bests(revision: int) -> dict[str, Best | None]:
    return {task: _best_of(task) for task in TASKS}


def _best_of(task: str) -> Best | None:
    """On the task's usual workload if that has one, and else on the one last worked on."""
    store = open_store()
    variants = store.tallies.correct_variants(task)
    usual = _usual_variant(task)
    for variant in sorted(variants, key=lambda each: each != usual):
        for result in store.results.fastest(task, variant, 1):
            job, verdict = store.jobs.get(result.job_id), verdict_of(store, result.candidate_id)
            try:
                own = open_task(task, job.settings).task.objective
            except InputError:  # Its problem's file is on a host that shares none.
                own = open_task(task, {}).task.objective
            objective, value = with_measured_baseline(own, verdict), result.objective or 0
            gain = (
                objective.baseline and value and f"{objective.baseline / value:,.2f}× the baseline"
            )
            place = (
                variant if " on " in variant else f"{variant} on the {verdict and verdict.device}"
            )
            return Best(result.candidate_id, objective.format(value), gain or None, place)
    return None


@shared
def _usual_variant(task: str) -> str:
    return open_task(task, {}).task.variant
