"""How the best candidates compare with the baselines: their times, and fast_p."""

from collections.abc import Mapping

import pandas as pd
import streamlit as st

from backend.catalog import open_task_of
from backend.runtime.records import baselines_of, verdict_of
from dashboard import access, actions
from dashboard.figures import fast_p_figure, runtimes_figure
from dashboard.session import open_store
from dashboard.widgets.chart import live_chart
from dashboard.widgets.text import literal
from storage.records import Job, JobState
from verification.core.task import Task
from verification.tasks.operators.fast_p import Standing

_SEARCHED_JOBS = 50


def show_profile_button(task: Task, settings: Mapping[str, object]) -> None:
    if st.button("Profile baselines", icon=":material/timer:", disabled=not access.may_act()):
        actions.submit("baselines", task.name, settings)
        st.rerun()


def show_runtimes(task: Task) -> None:
    jobs = _profiles_of(task)
    if jobs and jobs[0].state is not JobState.FINISHED:
        st.progress(
            jobs[0].progress, literal(f"Job {jobs[0].id} {jobs[0].state}. {jobs[0].message}")
        )
    finished = next((job for job in jobs if job.state is JobState.FINISHED), None)
    if finished is None:
        st.text("Profile baselines times what a candidate is up against, on this machine.")
        return
    rows = baselines_of(open_store(), finished.id)["baselines"]
    timed = [
        {
            "label": row["name"],
            "device": row["device"],
            "is_candidate": False,
            **row["microseconds"],
        }
        for row in rows
        if row["microseconds"]
    ]
    figure = runtimes_figure(pd.DataFrame([*timed, *_best_candidate(task)]))
    with st.container(key="short_chart"):
        live_chart(figure, key=f"runtimes_{finished.id}", description="Runtime comparison")
    skipped = pd.DataFrame(rows).dropna(subset="reason").groupby("reason", sort=False)["name"]
    reasons = (f"{', '.join(names)}: not timed, as {reason}." for reason, names in skipped)
    st.caption(literal(" ".join([f"Job {finished.id}.", *reasons])))


def _profiles_of(task: Task) -> list[Job]:
    jobs = open_store().jobs.newest(_SEARCHED_JOBS, kind="baselines", task=task.name)
    return [job for job in jobs if open_task_of(job).task.variant == task.variant]


def _best_candidate(task: Task) -> list[dict[str, object]]:
    """Only if a GPU has timed one: an estimate is no time."""
    store = open_store()
    for best in store.results.fastest(task.name, task.variant, 1):
        verdict = verdict_of(store, best.candidate_id)
        if verdict and "call_interval" in verdict.metrics:
            low, high = verdict.metrics["call_interval"]
            time = {"median": verdict.metrics["call_microseconds"], "low": low, "high": high}
            label = f"Candidate {best.candidate_id}"
            return [{"label": label, "device": verdict.device, "is_candidate": True, **time}]
    return []


def show_fast_p(task: Task) -> None:
    best = open_store().results.best_by_variant(
        task.name, "".join(task.variant.rpartition(" on ")[1:])
    )
    baseline = task.objective.baseline or 0
    standings = [
        Standing(ok, baseline / least if least and baseline else None, judged)
        for ok, least, judged in best
    ]
    if not standings:
        st.text("fast_p is the share of problems that are correct, with a speedup above p.")
        return
    with st.container(key="short_chart"):
        live_chart(fast_p_figure(pd.DataFrame(standings)), key="fast_p", description="fast_p")
    st.caption("The best of each problem and size in the store. Untimed ones count only at p = 0.")
