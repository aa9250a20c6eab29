"""Keeps pages current without keeping the browser busy.

Every refresh makes the browser render, even one that changes nothing. So live parts refresh only
while a job is active. One check a second reruns the page when a job or a worker comes or goes.
"""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from backend.catalog import JOB_KINDS
from backend.service.service import Service
from dashboard.session import Recent, open_store, revision
from dashboard.url import restore_url
from dashboard.widgets.text import literal
from storage.errors import StoreError
from storage.records import Job

_MOST_JOBS, _CHECK_SECONDS, _HAS_CHECK = 100, 1, "has_check"
_LONGEST_WAIT_SECONDS, _WANTS_RERUN = 0.7, "wants_rerun"


class Activity(NamedTuple):
    newest_job: tuple[int, ...]
    active_jobs: tuple[int, ...]
    has_long_job: bool
    has_worker: bool
    newest_run: tuple[int, ...] = ()
    deletions: int = 0


active_jobs = Recent(lambda: open_store().jobs.newest(_MOST_JOBS, active=True))


def take() -> Activity:
    """Note what the page is about to show. Call it before reading, so that no change is missed."""
    st.session_state.pop(_HAS_CHECK, None)
    active_jobs(fresh=True)
    activity = st.session_state["activity"] = _current(fresh=True)
    revision(fresh=True)
    return activity


def taken() -> Activity:
    """What `take` noted at the start of this run of the page."""
    activity: Activity = st.session_state["activity"]
    return activity


def current(jobs: Iterable[Job]) -> list[Job]:
    """The jobs as they are now. One that has ended changes only when the page runs again."""
    active = {each.id: each for each in active_jobs()}
    return [active.get(each.id, each) for each in jobs]


def rerun_after_the_page() -> None:
    """A rerun from the middle of a page would reset the widgets below."""
    if (run := get_script_run_ctx()) and run.fragment_ids_this_run:
        st.rerun()
    st.session_state[_WANTS_RERUN] = True


def check_for_changes() -> None:
    """After the page. A live part that is quick enough saves the cost of a refresh of its own."""
    if st.session_state.pop(_WANTS_RERUN, False):
        st.rerun()
    if not st.session_state.pop(_HAS_CHECK, False):
        st.fragment(_rerun_on_change, run_every=_CHECK_SECONDS)()


def _rerun_on_change() -> None:
    restore_url()
    try:
        now = _current()
    except StoreError:
        now = None
    if now != st.session_state.get("activity"):
        st.rerun()


def show_outage(error: StoreError) -> None:
    """The check then reruns the page once the store answers again."""
    st.session_state["activity"] = None
    st.error(literal(str(error)), icon=":material/cloud_off:")


def every(seconds: float | None, part: Callable[[], None]) -> None:
    """Show `part`, and refresh it alone."""
    is_check, is_refresh = seconds == _CHECK_SECONDS, False
    st.session_state[_HAS_CHECK] = st.session_state.get(_HAS_CHECK) or is_check

    @functools.wraps(part.func if isinstance(part, functools.partial) else part)
    def guarded() -> None:
        nonlocal is_refresh
        restore_url()
        if is_check and is_refresh:
            _rerun_on_change()
        is_refresh = True
        try:
            part()
        except StoreError as error:
            st.error(literal(str(error)), icon=":material/cloud_off:")

    st.fragment(guarded, run_every=seconds)()


def live(part: Callable[[], None], *, seconds: float) -> None:
    """The same, but only while a long job is active."""
    every(seconds if taken().has_long_job else None, part)


def when_done(part: Callable[[], object], job_id: int) -> None:
    """Show `part`, and run the page again as soon as this job ends."""
    drawn = False

    def wait_and_show() -> None:
        nonlocal drawn
        # Waiting here answers sooner than frequent refreshes would, and renders less.
        if drawn and not Service(open_store()).wait(job_id, _LONGEST_WAIT_SECONDS).state.active:
            st.rerun()
        drawn = True
        part()

    every(0.3 if job_id in taken().active_jobs else None, wait_and_show)


def rerun_when(is_due: Callable[[], bool], seconds: float) -> None:
    is_refresh = False

    def look() -> None:
        nonlocal is_refresh
        if is_refresh and is_due():
            st.rerun()
        is_refresh = True

    st.fragment(look, run_every=seconds)()


@Recent
def _current() -> Activity:
    store, active = open_store(), active_jobs()
    quick_kinds = {name for name, kind in JOB_KINDS.items() if kind.quick}
    return Activity(
        newest_job=tuple(job.id for job in store.jobs.newest(1)),
        active_jobs=tuple(job.id for job in active),
        has_long_job=any(job.kind not in quick_kinds for job in active),
        has_worker=bool(store.workers.live()),
        newest_run=tuple(run.job_id for run in store.runs.newest(1)),
        deletions=store.deletions.count(),
    )
