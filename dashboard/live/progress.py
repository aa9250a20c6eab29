"""The results of one run or of all, and the charts that explain them."""

from collections.abc import Mapping
from dataclasses import fields
from itertools import chain

import pandas as pd
import streamlit as st

from backend.catalog import open_task
from backend.records import verdict_of
from backend.submission import PERSON
from backend.tasks.kit import TaskKit
from dashboard.chart import live_chart
from dashboard.figures import comparison_figure, progress_figure
from dashboard.live import runtimes
from dashboard.live.headline import show_headline, with_measured_baseline
from dashboard.live.lineage import show_lineage
from dashboard.live.suite import show_fast_p
from dashboard.session import job_in_url, number_in_url, open_store
from dashboard.widgets.times import local_time
from storage.records import Job, JobState, Result
from verification.operators.options import TASK as OPERATOR
from verification.task import Objective, Task

_OFFERED_RUNS = 30
_MOST_RESULTS = 20_000
_ALL = 0


def show_progress(kit: TaskKit, settings: Mapping[str, object]) -> None:
    task, store, headline = kit.task, open_store(), st.container()
    row = st.container(horizontal=True, vertical_alignment="center")
    view_place = row.container(width="content")
    with row:
        run = _choose_run(task)
    results = _results(
        str(store.database),
        store.results.revision(),
        run.id if run else None,
        task.name,
        task.variant,
    )
    best = None
    if results["objective"].notna().any():
        best = verdict_of(store, int(results.nsmallest(1, "objective")["candidate_id"].iloc[0]))
    objective = with_measured_baseline(task.objective, best)
    with headline:
        show_headline(task, objective, best, len(results), run)

    has_runtimes, key = kit.has_runtimes, f"view_{task.name}_{task.device}"
    has_lineage = run is not None and run.settings.get("proposer") == "llm"
    key += "_llm" * has_lineage
    views = {
        "Lineage": has_lineage,
        objective.title: True,
        "Speedup": objective.baseline,
        "Comparison": True,
        "Runtimes": has_runtimes,
        "fast_p": task.name == OPERATOR,
    }
    offered = [view for view, applies in views.items() if applies]
    if st.session_state.get(key) not in offered:
        st.session_state[key] = offered[0]
    view = view_place.segmented_control(
        "Chart", offered, required=True, key=key, label_visibility="collapsed"
    )
    if has_runtimes:
        with row:
            runtimes.show_profile_button(
                task, settings, lambda: st.session_state.update({key: "Runtimes"})
            )

    if view == "Lineage" and run:
        show_lineage(run, objective)
    elif view == "Runtimes":
        runtimes.show_runtimes(task)
    elif view == "fast_p":
        show_fast_p(task)
    elif best or objective.baseline:
        if view == "Comparison":
            figure = comparison_figure(_comparison(kit, objective, results, run), objective)
        else:
            results["time"] = results["job_seconds"] if run else _times_of_day(results)
            figure = progress_figure(results, objective, as_speedup=view == "Speedup")
        live_chart(figure, key=f"{key}_{view}_{run and run.id}", description=f"{view} chart")


@st.cache_data(max_entries=16, show_spinner=False)
def _results(
    store: str, revision: int, job_id: int | None, task: str, variant: str
) -> pd.DataFrame:
    """`store` and `revision` are only the cache's key."""
    results = open_store().results
    found = results.of_job(job_id) if job_id else results.newest(task, variant, _MOST_RESULTS)[::-1]
    columns = [field.name for field in fields(Result)]
    frame = pd.DataFrame([vars(each) for each in found if not each.replayed], columns=columns)
    return frame.astype({"objective": float, "job_seconds": float, "created_at": float})


def _times_of_day(results: pd.DataFrame) -> "pd.Series[pd.Timestamp]":
    return pd.to_datetime(results["created_at"], unit="s", origin=local_time(0))


def _choose_run(task: Task) -> Job | None:
    """The run in the URL; without one, the most telling. None stands for all results."""
    runs = {
        job.id: job
        for job in open_store().jobs.newest(_OFFERED_RUNS, kind="optimize", task=task.name)
    }
    if (named := job_in_url()) and named.kind == "optimize":
        runs[named.id] = named
    runs = {
        number: job
        for number, job in runs.items()
        if open_task(job.task, job.settings).task.variant == task.variant
    }
    if not runs:
        return None
    chosen = number_in_url("job")
    if chosen != _ALL and chosen not in runs:
        chosen = _most_telling(runs)
    if st.session_state.get("run") != chosen:
        st.session_state["run"] = chosen
    st.selectbox(
        "Run",
        [*sorted(runs, reverse=True), _ALL],
        format_func=lambda number: f"Job {number}" if number else "All results",
        key="run",
        on_change=lambda: st.query_params.update(job=str(st.session_state["run"])),
        label_visibility="collapsed",
        width=160,
    )
    return runs.get(chosen or _ALL)


def _most_telling(runs: dict[int, Job]) -> int:
    """The newest that is running, or else that has a result."""
    newest_first = sorted(runs, reverse=True)
    running = (number for number in newest_first if runs[number].state is JobState.RUNNING)
    return next(
        chain(running, filter(open_store().results.best_of_job, newest_first), newest_first)
    )


def _comparison(
    kit: TaskKit, objective: Objective, results: pd.DataFrame, run: Job | None
) -> pd.DataFrame:
    task = kit.task
    entries = [("Baseline", task.objective.baseline, False), ("Target", objective.target, False)]
    if task.objective.baseline is None:  # Then its examples are the marks to compare with.
        searched = results[results["proposer"] != PERSON].groupby("entry")["objective"].min()
        for title, starter in kit.starters().items():
            entries.append((title, searched.get(starter.entry), False))
    for label, proposer in (("Best by a person", PERSON), ("Best in the store", None)):
        fastest = open_store().results.fastest(task.name, task.variant, 1, proposer=proposer)
        entries += [(label, result.objective, True) for result in fastest]
    if run:
        entries.append((f"Best of job {run.id}", results["objective"].min(), True))
    return pd.DataFrame(entries, columns=["label", "objective", "measured"]).dropna()
