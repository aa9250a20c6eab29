"""Jobs: state, progress and log of each, Stop and Resume, and the system's status."""

import io
from datetime import timedelta

import streamlit as st

from backend.catalog import TASKS
from backend.doctor import examine
from backend.recordings.writing import SUFFIX, write_recording
from dashboard import access, actions, refresh
from dashboard.report import report_of
from dashboard.session import job_in_url, number_in_url, open_store
from dashboard.widgets.code_view import show_log
from dashboard.widgets.links import link_to
from dashboard.widgets.table import opening_table
from dashboard.widgets.text import local_time, state_badge
from storage.records import Job, JobState

LISTED = 200


def show_jobs() -> None:
    jobs = refresh.current(listed)
    if not jobs:
        st.subheader("No jobs yet", anchor=False)
        st.text("Each evaluation and each search is a job, and is listed here with its log.")
        if st.button("Start optimization", type="primary", disabled=not access.may_act()):
            actions.submit("optimize", next(iter(TASKS)), {})
        return
    with st.container(horizontal=True, gap="large"):
        for state in (JobState.RUNNING, JobState.QUEUED, JobState.INTERRUPTED):
            st.metric(state.capitalize(), sum(job.state is state for job in jobs), width="content")
        st.metric("Workers", len(open_store().workers.live()), width="content")
    table, detail = st.columns([11, 10], gap="large")
    with table:
        show_table(jobs)
    with detail:
        opened = job_in_url()
        if opened is None and (number := number_in_url("job")):
            st.caption(f"There is no job {number}.")
        show_job(opened or next((job for job in jobs if job.state.active), jobs[0]))


def show_table(jobs: list[Job]) -> None:
    epoch = local_time(0)
    rows = {
        job.id: {
            "Job": str(job.id),
            "Kind": job.kind,
            "State": job.state.value,
            "Progress": f"{job.progress:.0%}",
            "Result": job.message,
            "Created": f"{epoch + timedelta(seconds=job.created_at):%b %d, %H:%M:%S}",
        }
        for job in jobs
    }
    opening_table(rows, parameter="job", numeric={"Progress"})


def show_job(job: Job) -> None:
    allowed = access.may_act()
    with st.container(horizontal=True, vertical_alignment="center", key="job_header"):
        st.subheader(f"Job {job.id}: {job.title}", anchor=False)
        state_badge(job.state)
        # Keyed by job, so that a click never lands on one that has just taken this place.
        can_stop, can_resume = (
            allowed and job.state.active,
            allowed and job.state.resumable and not job.is_recording,
        )
        st.button(
            "Stop",
            key=f"stop_{job.id}",
            icon=":material/stop:",
            disabled=not can_stop,
            on_click=actions.stop,
            args=(job.id,),
        )
        st.button(
            "Resume",
            key=f"resume_{job.id}",
            icon=":material/play_arrow:",
            disabled=not can_resume,
            on_click=actions.resume,
            args=(job.id,),
        )
    st.progress(job.progress)
    settings = (f"{name} {value}" for name, value in job.settings.items() if value is not None)
    st.text(f"{job.message or job.state} · {job.elapsed_seconds:.0f} s\n{', '.join(settings)}")
    show_log(job.id)
    show_ways_out(job)


def show_ways_out(job: Job) -> None:
    store, has_ended = open_store(), bool(job.attempt) and not job.state.active

    def exported() -> bytes:
        write_recording(store, job, file := io.BytesIO())
        return file.getvalue()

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
        files = {
            "Report": (lambda: report_of(store, job), ".html", bool(job.attempt)),
            "Export": (exported, SUFFIX, has_ended and access.may_act()),  # It is held in memory.
        }
        for label, (content, suffix, is_offered) in files.items():
            st.download_button(
                label,
                content,
                f"job-{job.id}{suffix}",
                "application/octet-stream",
                icon=":material/download:",
                on_click="ignore",
                disabled=not is_offered,
            )


def show_system_status() -> None:
    st.subheader("System status", anchor=False)
    for finding in examine(open_store()):
        name, detail = st.columns([1, 7])
        with name:
            state_badge(finding.state, f"{finding.name}: {finding.state}")
        detail.text(f"{finding.detail}\n{finding.fix}".strip())


listed = open_store().jobs.newest(LISTED)
refresh.every(1 if refresh.taken().active_jobs else None, show_jobs)
show_system_status()
