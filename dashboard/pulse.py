"""Keeps pages current without keeping the browser busy.

Every refresh makes the browser render, even one that changes nothing. So live parts refresh only
while a job is active, and one pulse reruns the page when a job or the last worker comes or goes.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from backend.catalog import JOB_KINDS
from dashboard.session import open_store

_MOST_JOBS = 100
_LONGEST_WAIT_SECONDS = 0.7
_POLL_SECONDS = 0.03


class Activity(NamedTuple):
    newest_job: tuple[int, ...]
    active_jobs: tuple[int, ...]
    has_long_job: bool
    has_worker: bool
    newest_run: tuple[int, ...] = ()


def take() -> Activity:
    """Note what the page is about to show. Call it before reading, so that no change is missed."""
    activity = st.session_state["activity"] = _current()
    return activity


def taken() -> Activity:
    """What `take` noted at the start of this run of the page."""
    activity: Activity = st.session_state["activity"]
    return activity


@st.fragment(run_every=1)
def rerun_on_change() -> None:
    if _current() != taken():
        st.rerun()


def live(part: Callable[[], None], *, every: float) -> None:
    """Show `part`, and refresh it alone while a long job is active."""
    st.fragment(part, run_every=every if taken().has_long_job else None)()


def when_done(part: Callable[[], None], job_id: int) -> None:
    """Show `part`, and refresh it as soon as this job ends."""
    drawn = False

    def wait_and_show() -> None:
        nonlocal drawn
        # Waiting here answers sooner than frequent refreshes would, and renders less.
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while drawn and time.monotonic() < deadline and open_store().jobs.get(job_id).state.active:
            time.sleep(_POLL_SECONDS)
        drawn = True
        part()

    waiting = job_id in taken().active_jobs
    st.fragment(wait_and_show, run_every=0.3 if waiting else None)()


def _current() -> Activity:
    store = open_store()
    active = store.jobs.newest(_MOST_JOBS, active=True)
    quick_kinds = {name for name, kind in JOB_KINDS.items() if kind.quick}
    return Activity(
        newest_job=tuple(job.id for job in store.jobs.newest(1)),
        active_jobs=tuple(job.id for job in active),
        has_long_job=any(job.kind not in quick_kinds for job in active),
        has_worker=bool(store.workers.live()),
        newest_run=tuple(run.job_id for run in store.runs.newest(1)),
    )
