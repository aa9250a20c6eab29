"""The headline figure and the charts that explain it."""

from dataclasses import fields
from itertools import chain

import pandas as pd
import streamlit as st

from backend.catalog import open_task
from backend.submission import PERSON
from dashboard.chart import live_chart
from dashboard.figures import comparison_figure, progress_figure
from dashboard.session import job_in_url, number_in_url, open_store
from dashboard.widgets.text import literal
from dashboard.widgets.times import local_time
from storage.records import Job, JobState, Result
from verification.task import Task

_OFFERED_RUNS = 30
_MOST_RESULTS = 20_000
_ALL = 0


def show_progress(task: Task) -> None:
    headline = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        view = st.segmented_control(
            "Chart",
            ["Cycles", "Speedup", "Comparison"],
            default="Cycles",
            required=True,
            key="view",
            label_visibility="collapsed",
        )
        run = _choose_run(task)
    store = open_store()
    results = _results(
        str(store.database),
        store.results.revision(),
        run.id if run else None,
        task.name,
        task.variant,
    )
    with headline:
        _show_headline(task, results, run)

    if view == "Comparison":
        figure = comparison_figure(_comparison(task, results, run), task.objective)
    else:
        results["time"] = results["job_seconds"] if run else _times_of_day(results)
        figure = progress_figure(results, task.objective, as_speedup=view == "Speedup")
    live_chart(figure, key=f"{view}_{run and run.id}", description=f"{view} chart")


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


def _show_headline(task: Task, results: pd.DataFrame, run: Job | None) -> None:
    objective, best = task.objective, results["objective"].min()
    if pd.isna(best):
        st.subheader("No verified result yet", anchor=False)
        st.text(f"Start optimization, and watch {objective.format(objective.baseline)} fall.")
    else:
        main, speedup, count = st.columns([5, 3, 2], vertical_alignment="top")
        with main, st.container(key="headline"):
            target = objective.target
            st.metric(
                "Best verified, on the simulator",
                objective.format(best),
                delta=f"{best - target:+,.0f}" if target else None,
                delta_color="inverse",
                delta_description=f"against the target of {target:,}" if target else None,
            )
        speedup.metric("Speedup", f"{objective.baseline / best:,.1f}×")
        count.metric("Evaluated", f"{len(results):,}")
    if run:
        st.progress(run.progress, literal(f"Job {run.id} {_describe(run)}"))


def _describe(run: Job) -> str:
    if run.state is JobState.QUEUED:
        return "is queued: a worker runs one search at a time"
    if run.state is JobState.RUNNING:
        return f"is running, {run.elapsed_seconds:.0f} s so far"
    cause = f": {run.message}" if run.state is JobState.FAILED else ""
    hint = ". The Jobs page can resume it" if run.state.resumable else ""
    return f"{run.state} after {run.elapsed_seconds:.0f} s{cause}{hint}"


def _comparison(task: Task, results: pd.DataFrame, run: Job | None) -> pd.DataFrame:
    entries = [
        ("Baseline", task.objective.baseline, False),
        ("Target", task.objective.target, False),
    ]
    for label, proposer in (("Best by a person", PERSON), ("Best in the store", None)):
        fastest = open_store().results.fastest(task.name, task.variant, 1, proposer=proposer)
        entries += [(label, result.objective, True) for result in fastest]
    if run:
        entries.append((f"Best of job {run.id}", results["objective"].min(), True))
    return pd.DataFrame(entries, columns=["label", "objective", "measured"]).dropna()
