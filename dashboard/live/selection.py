"""Whose results Live Optimization shows: one search's, or all on a workload."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

import streamlit as st

from backend.catalog import JOB_KINDS, open_task_of
from backend.tasks.kit import TaskKit
from dashboard import refresh
from dashboard.session import open_store
from dashboard.url import job_in_url, keep_in_url, number_in_url
from dashboard.widgets.editor.draft import Drafts
from dashboard.widgets.task_choice import open_kit
from storage.records import Job, JobState
from verification.core.errors import InputError

ALL = 0

_OFFERED_RUNS, _KINDS = 30, [name for name, kind in JOB_KINDS.items() if kind.is_run]


class Shown(NamedTuple):
    kit: TaskKit
    settings: Mapping[str, object]
    runs: Mapping[int, Job]
    """The searches on its workload."""


def choose_shown(drafts: Drafts, settings: Mapping[str, object]) -> Shown:
    """The search in the URL, until the visitor chooses another workload or kind of code.

    Otherwise, the results that the editor's code would be ranked among.
    """
    name, changes = drafts.kit.task.name, drafts.kit.settings_for(drafts.current.candidate)
    settings = {**settings, **changes}
    kit, linked = open_kit(name, settings) if changes else drafts.kit, job_in_url(kind=_KINDS)
    last_link, last_variant = st.session_state.get("live_selection", (None, None))
    chosen = kit.task.variant
    if linked and (own := _kit_of(linked)) and own.task.variant != chosen:
        if last_link == linked.id and last_variant != chosen:
            keep_in_url("job", None)
            linked = None
        else:
            kit, settings = own, linked.settings
    store = open_store()
    newest = (x for kind in _KINDS for x in store.jobs.newest(_OFFERED_RUNS, kind=kind, task=name))
    alike = (x for x in newest if (own := _kit_of(x)) and own.task.variant == kit.task.variant)
    runs = {job.id: job for job in (*alike, *filter(None, [linked]))}
    if runs and number_in_url("job") is None:
        keep_in_url("job", _most_telling(runs))
    st.session_state["live_selection"] = number_in_url("job"), chosen
    return Shown(kit, settings, runs)


def choose_run(runs: Mapping[int, Job]) -> Job | None:
    """None stands for all results."""
    if not runs:
        return None
    chosen = number_in_url("job") or ALL
    if st.session_state.get("run") != chosen:
        st.session_state["run"] = chosen

    def choose() -> None:
        keep_in_url("job", st.session_state["run"])
        st.rerun()  # Stop must learn of it too.

    st.selectbox(
        "Run",
        [*sorted(runs, reverse=True), ALL],
        format_func=lambda number: title_of(runs[number]) if number else "All results",
        key="run",
        on_change=choose,
        label_visibility="collapsed",
        width=200 if any(each.settings.get("author") for each in runs.values()) else 130,
    )
    return refresh.current([runs[chosen]])[0] if chosen else None


def title_of(run: Job) -> str:
    return f"Job {run.id}" + (f" by {author}" if (author := run.settings.get("author")) else "")


def _kit_of(job: Job) -> TaskKit | None:
    try:
        return open_task_of(job)
    except InputError:  # Its problem's file is on a host that shares none.
        return None


def _most_telling(runs: Mapping[int, Job]) -> int:
    """The newest that is running, or else that has a result."""
    newest_first = sorted(runs, reverse=True)
    running = (number for number in newest_first if runs[number].state is JobState.RUNNING)
    return next(
        chain(running, filter(open_store().results.best_of_job, newest_first), newest_first)
    )
