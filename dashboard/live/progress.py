"""The results of one run or of all, and the charts that explain them."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

import pandas as pd
import streamlit as st

from backend.catalog import TASKS
from backend.runtime.records import verdict_of
from backend.tasks.kit import TaskKit
from dashboard import access, actions
from dashboard.drawing import drawing_of
from dashboard.figures import comparison_figure, progress_figure
from dashboard.live import runtimes
from dashboard.live.headline import Standing, show_headline, with_measured_baseline
from dashboard.live.lineage import show_lineage
from dashboard.live.runtimes import show_fast_p
from dashboard.live.selection import ALL, Shown, choose_run
from dashboard.series import VerdictSeries
from dashboard.session import open_store, revision, shared
from dashboard.widgets.chart import live_chart
from dashboard.widgets.text import local_time
from verification.core.objective import Objective
from verification.core.verdict import Verdict
from verification.cuda.task import GpuTask


class Scope(NamedTuple):
    task: str
    variant: str
    job_id: int
    """Or `ALL`."""


def show_progress(shown: Shown) -> None:
    kit, settings, runs = shown
    task, headline = kit.task, st.container(gap="xsmall")
    row = st.container(horizontal=True, vertical_alignment="center")
    view_place = row.container(width="content")
    with row:
        run = choose_run(runs)
    scope, now = Scope(task.name, task.variant, run.id if run else ALL), revision()
    standing = _standing(scope, now)
    objective = with_measured_baseline(task.objective, standing.best)
    with headline:
        show_headline(kit, objective, standing, run)

    has_runtimes, key = isinstance(task, GpuTask), f"view_{task.name}_{task.device}"
    has_lineage = run is not None and run.settings.get("proposer") != "search"
    key += "_lineage" * has_lineage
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
        "Chart",
        offered,
        format_func=lambda each: each.removesuffix(" microseconds"),
        required=True,
        key=key,
        label_visibility="collapsed",
    )

    if view == "Lineage" and run:
        show_lineage(run, objective)
    elif view == "Runtimes":
        runtimes.show_profile_button(task, settings)
        runtimes.show_runtimes(task)
    elif view == "fast_p":
        show_fast_p(task)
    elif view == "Comparison":
        entries = _comparison(kit, objective, scope)
        with st.container(key="live_chart"):
            if len(entries):
                live_chart(
                    comparison_figure(entries, objective),
                    key=key + view,
                    description=f"{view} chart",
                )
        _offer_to_compare(kit, settings, set(entries["label"]))
    elif standing.best or objective.baseline:
        drawing = _progress(scope, now, objective, view == "Speedup", local_time(0))
        with st.container(key="live_chart"):
            live_chart(drawing, key=f"{key}_{view}_{scope.job_id}", description=f"{view} chart")


@shared
def _standing(scope: Scope, revision: int) -> Standing:
    store = open_store()
    if scope.job_id:
        best, counts = (
            store.results.best_of_job(scope.job_id),
            store.tallies.by_status(job_id=scope.job_id),
        )
    else:
        best = next(iter(store.results.fastest(scope.task, scope.variant, 1)), None)
        counts = store.tallies.by_status(task=scope.task, variant=scope.variant)
    number = best.candidate_id if best else 0
    return Standing(
        number, verdict_of(store, number), sum(counts.values()), counts.get("correct", 0)
    )


@shared
def _progress(
    scope: Scope, revision: int, objective: Objective, as_speedup: bool, epoch: datetime
) -> str:
    rows = _rows_of(scope)
    if not scope.job_id:
        rows = rows.assign(time=pd.to_datetime(rows["time"], unit="s", origin=epoch))
    return drawing_of(progress_figure(rows, objective, as_speedup=as_speedup))


def _rows_of(scope: Scope) -> pd.DataFrame:
    return _series(scope, last_retraction(scope.task)).rows()


def last_retraction(task: str) -> object:
    """It changes whenever a recheck may have overturned a verdict, or a job was deleted."""
    rechecks = open_store().jobs.newest(1, kind="recheck", task=task)
    return open_store().deletions.count(), *((x.id, x.progress) for x in rechecks)


@shared
def _series(scope: Scope, last_retraction: object) -> VerdictSeries:
    if scope.job_id:
        return VerdictSeries.of_job(open_store(), scope.job_id)
    return VerdictSeries.of_variant(open_store(), scope.task, scope.variant)


def _comparison(kit: TaskKit, objective: Objective, scope: Scope) -> pd.DataFrame:
    task, results = kit.task, open_store().results
    entries = [("Baseline", task.objective.baseline, False), ("Target", objective.target, False)]
    if task.objective.baseline is None:  # Then its examples are the marks to compare with.
        searched = results.searched_by_file(task.name, task.variant, scope.job_id or None)
        for title, each in kit.emulated_starters().items():
            verdicts = map(
                Verdict.from_dict, results.verdicts_of_code(task.name, each.digest).values()
            )
            found = [objective.of(x) for x in verdicts if x.variant == task.variant]
            best_known = min(filter(None, [searched.get(each.entry), *found]), default=None)
            entries.append((title, best_known, False))
    for label, by_hand in (("Best by a person", True), ("Best in the store", False)):
        fastest = results.fastest(task.name, task.variant, 1, by_hand=by_hand)
        entries += [(label, result.objective, True) for result in fastest]
    if best := scope.job_id and results.best_of_job(scope.job_id):
        entries.append((f"Best of job {scope.job_id}", best.objective, True))
    return pd.DataFrame(entries, columns=["label", "objective", "measured"]).dropna()


def _offer_to_compare(kit: TaskKit, settings: Mapping[str, object], compared: set[str]) -> None:
    starters = kit.emulated_starters() if kit.task.objective.baseline is None else {}
    missing = [each for title, each in starters.items() if title not in compared]
    label = f"Compare all {len(starters)} examples"
    if missing and st.button(label, disabled=not access.may_act()):
        for each in missing:
            actions.submit("evaluate", kit.task.name, settings, each)
        st.rerun()
