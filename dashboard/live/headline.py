"""The one figure to read from the back of the room, and the state of its run."""

from dataclasses import replace
from typing import NamedTuple

import streamlit as st

from backend.catalog import figures_of
from backend.service.service import can_resume
from backend.tasks.kit import TaskKit
from dashboard.live.origin import show_cautions, show_origin
from dashboard.live.selection import title_of
from dashboard.widgets.text import literal
from storage.records import Job, JobState
from verification.core.objective import Objective
from verification.core.task import Task
from verification.core.verdict import Verdict
from verification.estimate.ranking import OBJECTIVE

_LONGEST_LARGE = 14


def with_measured_baseline(objective: Objective, best: Verdict | None) -> Objective:
    """On a GPU the baseline is no constant: it was timed beside the candidate."""
    if best and best.device == "emulator" and OBJECTIVE.metric in best.metrics:
        return OBJECTIVE  # Also where it stood in for a GPU that failed.
    timed = best.metrics.get("baselines") if best and not objective.baseline else None
    return replace(objective, baseline=timed[0]["microseconds"]["median"]) if timed else objective


class Standing(NamedTuple):
    candidate_id: int
    best: Verdict | None
    evaluated: int
    correct: int


def show_headline(kit: TaskKit, objective: Objective, standing: Standing, run: Job | None) -> None:
    task, best, evaluated = kit.task, standing.best, standing.evaluated
    value = objective.of(best) if best else None
    if best is None or value is None:
        _show_absence(kit, objective, standing, run)
    else:
        main, second, count = st.columns([6, 2, 2], vertical_alignment="top")
        size = "long" if len(objective.format(value)) > _LONGEST_LARGE else "short"
        with main, st.container(key="headline"), st.container(key=f"{size}_headline"):
            target = objective.target
            st.metric(
                literal(_title(task, objective, best)),
                objective.format(value),
                delta=f"{value - target:+,.0f}" if target else None,
                delta_color="inverse",
                delta_description=f"against the target of {target:,}" if target else None,
            )
        if objective.baseline:
            timed = best.metrics.get("baselines")
            over = f"Over {timed[0]['name']}" if timed else "Speedup"
            second.metric(over, f"{objective.baseline / value:,.{2 if timed else 1}f}×")
        elif divergence := figures_of(best).texts.get("divergence"):
            second.metric("Divergence", divergence)
        count.metric("Evaluated", f"{evaluated:,}")
        show_origin(kit, standing.candidate_id)
    if run:
        show_cautions(run, evaluated)
        st.progress(run.progress, literal(f"{title_of(run)} {_describe(run)}"))


def _show_absence(kit: TaskKit, objective: Objective, standing: Standing, run: Job | None) -> None:
    if standing.correct:
        st.subheader(f"{standing.correct:,} correct, but not ranked", anchor=False)
        st.text(f"None has a standing result in {objective.unit}. Each verdict says why.")
    else:
        st.subheader("No verified result yet", anchor=False)
    mark = objective.format(objective.baseline) if objective.baseline else "the figure"
    invitation = f" Start optimization, and watch {mark} fall." * (not run and not standing.correct)
    st.text(f"On {kit.workload}.{invitation}")


def _title(task: Task, objective: Objective, best: Verdict) -> str:
    if objective == OBJECTIVE:
        return f"Best verified, estimated for the {best.metrics['estimate']['estimated_for']}"
    is_modelled = not objective.baseline and figures_of(best).texts
    return f"Best verified, on the {task.device}" + ", as a modelled cost" * bool(is_modelled)


def _describe(run: Job) -> str:
    if run.state is JobState.QUEUED:
        return "is queued: a worker runs one search at a time"
    status = run.message.partition("; ")[2]  # The proposer's own, if it has one.
    if run.state is JobState.RUNNING:
        return f"is running, {run.elapsed_seconds:.0f} s so far" + (status and f": {status}")
    reason = {JobState.FAILED: run.message, JobState.FINISHED: status}.get(run.state)
    cause = f": {reason}" if reason else ""
    hint = ". The Jobs page can resume it" if run.state.resumable and can_resume(run) else ""
    return f"{run.state} after {run.elapsed_seconds:.0f} s{cause}{hint}"
