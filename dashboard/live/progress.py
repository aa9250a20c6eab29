"""The results of one run or of all, and the charts that explain them."""

from collections.abc import Mapping
from datetime import datetime
from itertools import chain
from typing import NamedTuple

import pandas as pd
import streamlit as st

from backend.catalog import TASKS, open_task
from backend.runtime.records import verdict_of
from backend.tasks.kit import TaskKit
from dashboard import refresh
from dashboard.drawing import drawing_of
from dashboard.figures import comparison_figure, progress_figure
from dashboard.live import runtimes
from dashboard.live.headline import show_headline, with_measured_baseline
from dashboard.live.lineage import show_lineage
from dashboard.live.runtimes import show_fast_p
from dashboard.series import VerdictSeries
from dashboard.session import job_in_url, number_in_url, open_store, revision, shared
from dashboard.widgets.chart import live_chart
from dashboard.widgets.text import local_time
from storage.records import Job, JobState
from verification.core.errors import InputError
from verification.core.objective import Objective
from verification.core.task import Task
from verification.core.verdict import Verdict
from verification.cuda.task import GpuTask

_OFFERED_RUNS = 30
_ALL = 0


class Scope(NamedTuple):
    task: str
    variant: str
    job_id: int
    """Or `_ALL`."""


def offered_runs(task: Task) -> dict[int, Job]:
    """The newest searches on this workload, and the one in the URL."""
    named = filter(None, [job_in_url(kind="optimize")])
    jobs = [*open_store().jobs.newest(_OFFERED_RUNS, kind="optimize", task=task.name), *named]
    return {job.id: job for job in jobs if _variant_of(job) == task.variant}


def show_progress(kit: TaskKit, settings: Mapping[str, object], runs: Mapping[int, Job]) -> None:
    task, headline = kit.task, st.container()
    row = st.container(horizontal=True, vertical_alignment="center")
    view_place = row.container(width="content")
    with row:
        run = _choose_run(runs)
    scope, now = Scope(task.name, task.variant, run.id if run else _ALL), revision()
    best, evaluated = _standing(scope, now)
    objective = with_measured_baseline(task.objective, best)
    with headline:
        show_headline(task, objective, best, evaluated, run)

    has_runtimes, key = isinstance(task, GpuTask), f"view_{task.name}_{task.device}"
    has_lineage = run is not None and run.settings.get("proposer") == "llm"
    key += "_llm" * has_lineage
    views = {
        "Lineage": has_lineage,
        objective.title: True,
        "Speedup": objective.baseline,
        "Comparison": True,
        "Runtimes": has_runtimes,
        "fast_p": TASKS[task.name].problems,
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
            drawing = drawing_of(comparison_figure(_comparison(kit, objective, scope), objective))
        else:
            drawing = _progress(scope, now, objective, view == "Speedup", local_time(0))
        live_chart(drawing, key=f"{key}_{view}_{scope.job_id}", description=f"{view} chart")


@shared
def _standing(scope: Scope, revision: int) -> tuple[Verdict | None, int]:
    """The best verdict, and how many there are."""
    store = open_store()
    if scope.job_id:
        best, counts = (
            store.results.best_of_job(scope.job_id),
            store.tallies.by_status(job_id=scope.job_id),
        )
    else:
        best = next(iter(store.results.fastest(scope.task, scope.variant, 1)), None)
        counts = store.tallies.by_status(task=scope.task, variant=scope.variant)
    return verdict_of(store, best.candidate_id) if best else None, sum(counts.values())


@shared
def _progress(
    scope: Scope, revision: int, objective: Objective, as_speedup: bool, epoch: datetime
) -> str:
    rows = _rows_of(scope)
    if not scope.job_id:
        rows = rows.assign(time=pd.to_datetime(rows["time"], unit="s", origin=epoch))
    return drawing_of(progress_figure(rows, objective, as_speedup=as_speedup))


def _rows_of(scope: Scope) -> pd.DataFrame:
    rechecks = open_store().jobs.newest(1, kind="recheck", task=scope.task)
    return _series(scope, tuple((each.id, each.progress) for each in rechecks)).rows()


@shared
def _series(scope: Scope, last_recheck: object) -> VerdictSeries:
    """A recheck may overturn what it has read."""
    if scope.job_id:
        return VerdictSeries.of_job(open_store(), scope.job_id)
    return VerdictSeries.of_variant(open_store(), scope.task, scope.variant)


def _variant_of(job: Job) -> str | None:
    try:
        return open_task(job.task, job.settings).task.variant
    except InputError:  # Its problem's file is on a host that shares none.
        return None


def _choose_run(runs: Mapping[int, Job]) -> Job | None:
    """The run in the URL; without one, the most telling. None stands for all results."""
    if not runs:
        return None
    runs = {job.id: job for job in refresh.current(runs.values())}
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


def _most_telling(runs: Mapping[int, Job]) -> int:
    """The newest that is running, or else that has a result."""
    newest_first = sorted(runs, reverse=True)
    running = (number for number in newest_first if runs[number].state is JobState.RUNNING)
    return next(
        chain(running, filter(open_store().results.best_of_job, newest_first), newest_first)
    )


def _comparison(kit: TaskKit, objective: Objective, scope: Scope) -> pd.DataFrame:
    task, results = kit.task, open_store().results
    entries = [("Baseline", task.objective.baseline, False), ("Target", objective.target, False)]
    if task.objective.baseline is None:  # Then its examples are the marks to compare with.
        searched = results.searched_by_file(task.name, task.variant, scope.job_id or None)
        entries += ((x, searched.get(each.entry), False) for x, each in kit.starters().items())
    for label, by_hand in (("Best by a person", True), ("Best in the store", False)):
        fastest = results.fastest(task.name, task.variant, 1, by_hand=by_hand)
        entries += [(label, result.objective, True) for result in fastest]
    if best := scope.job_id and results.best_of_job(scope.job_id):
        entries.append((f"Best of job {scope.job_id}", best.objective, True))
    return pd.DataFrame(entries, columns=["label", "objective", "measured"]).dropna()
