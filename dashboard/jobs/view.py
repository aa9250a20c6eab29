"""Jobs: state, progress and log of each, Stop and Resume, and the system's status."""

import math
from datetime import timedelta

import streamlit as st

from backend.catalog import TASKS, task_named
from backend.doctor import examine
from backend.runtime.summary import with_true_summary
from backend.service.service import can_resume
from dashboard import access, actions, refresh
from dashboard.files import key_for
from dashboard.session import open_store
from dashboard.url import job_in_url, keep_in_url
from dashboard.widgets.code_view import show_log
from dashboard.widgets.deleting import delete_button
from dashboard.widgets.download import download_link
from dashboard.widgets.links import link_to
from dashboard.widgets.table import opening_table
from dashboard.widgets.text import literal, local_time, state_badge
from storage.records import Job

PAGE_ROWS = 50


def show_jobs() -> None:
    if not opened:
        st.subheader("No jobs yet", anchor=False)
        st.text("Each evaluation and each search is a job, and is listed here with its log.")
        if st.button("Start optimization", type="primary", disabled=not access.may_act()):
            actions.submit("optimize", next(iter(TASKS)), {})
        return
    with st.container(horizontal=True, gap="large"):
        for state, count in open_store().jobs.count_unfinished().items():
            st.metric(state.capitalize(), count, width="content")
        st.metric("Workers", len(open_store().workers.live()), width="content")
    table, detail = st.columns([11, 10], gap="large")
    with table:
        show_table()
    with detail:
        if job := open_store().jobs.find(opened.id):
            show_job(with_true_summary(open_store(), job))
        else:
            st.text(f"Job {opened.id} has been deleted.")


def show_table() -> None:
    def first_page() -> None:
        st.session_state["jobs_page"] = 1

    row, search = (
        st.container(horizontal=True, vertical_alignment="center"),
        open_store().jobs.search,
    )
    words = row.text_input(
        "Search",
        key="jobs_search",
        placeholder="Search by number, kind, task, state, name or result",
        on_change=first_page,
        label_visibility="collapsed",
    )
    pages = max(1, math.ceil((count := search(words, 0)[1]) / PAGE_ROWS))
    st.session_state["jobs_page"] = min(st.session_state.get("jobs_page", 1), pages)
    page = row.number_input("Page", 1, key="jobs_page", label_visibility="collapsed", width=130)
    row.text(f"of {pages:,}: {count:,} job{'s' * (count != 1)}", width="content")
    if jobs := search(words, PAGE_ROWS, (page - 1) * PAGE_ROWS)[0]:
        opening_table(
            rows_of(jobs),
            parameter="job",
            numeric={"Progress"},
            all_rows=lambda: rows_of(search(words)[0]),
        )


def rows_of(found: list[Job]) -> dict[int, dict[str, str]]:
    epoch, jobs = local_time(0), (with_true_summary(open_store(), each) for each in found)
    return {
        job.id: {
            "Job": str(job.id),
            "Kind": job.title,
            "State": job.state.value,
            "Progress": f"{job.progress:.0%}",
            "Result": job.message,
            "Created": f"{epoch + timedelta(seconds=job.created_at):%b %d, %H:%M:%S}",
        }
        for job in jobs
    }


def show_job(job: Job) -> None:
    allowed = access.may_act()
    with st.container(horizontal=True, vertical_alignment="center", key="job_header"):
        st.subheader(f"Job {job.id}: {job.title}", anchor=False)
        state_badge(job.state)
        # Keyed by job, so that a click never lands on one that has just taken this place.
        may_stop, may_resume = (
            allowed and job.state.active,
            allowed and job.state.resumable and can_resume(job),
        )
        st.button(
            "Stop",
            key=f"stop_{job.id}",
            icon=":material/stop:",
            disabled=not may_stop,
            on_click=actions.stop,
            args=(job.id,),
        )
        st.button(
            "Resume",
            key=f"resume_{job.id}",
            icon=":material/play_arrow:",
            disabled=not may_resume,
            on_click=actions.resume,
            args=(job.id,),
        )
    st.progress(job.progress)
    settings = (f"{name} {value}" for name, value in job.settings.items() if value is not None)
    st.text(f"{job.message or job.state} · {job.elapsed_seconds:.0f} s\n{', '.join(settings)}")
    show_log(job.id)
    show_ways_out(job)


def show_ways_out(job: Job) -> None:
    has_ended = bool(job.attempt) and not job.state.active
    with st.container(horizontal=True, vertical_alignment="center"):
        link_to(job, "Its page")
        selection = {"job": str(job.id)}
        icon = ":material/history:"
        st.page_link(
            "replay/view.py",
            label="Replay",
            icon=icon,
            query_params=selection,
            disabled=not has_ended,
        )
        download_link("Report", f"jobs/{job.id}/report", disabled=not job.attempt)
        _show_export(job, disabled=not (has_ended and access.may_act()))
        delete_button(job)


def _show_export(job: Job, *, disabled: bool) -> None:
    def link(label: str, content: str) -> None:
        key = "" if disabled else key_for(job.id)
        download_link(label, f"jobs/{job.id}/recording/{content}/{key}", disabled=disabled)

    with st.popover("Export", icon=":material/download:", disabled=disabled):
        if note := task_named(job.task).publishing_note:
            st.caption(literal(note))
        link("Without its code", "without-code")
        link("With its code", "with-code")


def show_system_status() -> None:
    st.subheader("System status", anchor=False)
    for finding in examine(open_store()):
        name, detail = st.columns([1, 7])
        with name:
            state_badge(finding.state, f"{finding.name}: {finding.state}")
        detail.text(f"{finding.detail}\n{finding.fix}".strip())


newest = refresh.active_jobs() or open_store().jobs.newest(1)
if opened := job_in_url() or next(iter(newest), None):
    keep_in_url("job", opened.id)
refresh.every(1 if refresh.taken().active_jobs else None, show_jobs)
show_system_status()
