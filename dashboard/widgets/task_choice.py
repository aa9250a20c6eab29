"""Which task a page shows, and with which settings. Both follow a visitor from page to page."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from backend.catalog import TASKS, open_task
from backend.tasks.hardware import HardwareOptions
from backend.tasks.kit import TaskKit
from dashboard.session import job_in_url, number_in_url, open_store
from dashboard.widgets.hardware_choice import choose_hardware
from dashboard.widgets.options_form import options_form
from dashboard.widgets.text import literal
from storage.records import Job
from verification.core.errors import InputError

PROBLEM_CHOICE = ("example", "problem_file")


def choose_task() -> str:
    """A job or candidate in the URL decides it; then the URL's `task`; then the last choice."""
    named = [*(job.task for job in _linked_jobs()), st.query_params.get("task")]
    task = next((name for name in named if name in TASKS), None)
    st.session_state["task"] = task = task or st.session_state.get("task") or next(iter(TASKS))
    st.segmented_control(
        "Task",
        list(TASKS),
        format_func=str.upper,
        required=True,
        key="task",
        on_change=_switch_task,
        persist_state="session",
    )
    return task


def _switch_task() -> None:
    st.query_params.from_dict({"task": st.session_state["task"]})


def _linked_jobs() -> list[Job]:
    store, number = open_store(), number_in_url("candidate")
    candidate = store.results.candidate(number) if number else None
    jobs = [job_in_url("job"), job_in_url("evaluation")]
    return [job for job in (*jobs, candidate and store.jobs.get(candidate.job_id)) if job]


def linked_settings() -> dict[str, object]:
    """A link to a run opens with that run's settings."""
    jobs = sorted(_linked_jobs(), key=lambda job: job.id)
    return {name: value for job in jobs for name, value in job.settings.items()}


def task_form(
    task: str,
    prominent: Mapping[str, DeltaGenerator],
    leave_out: Collection[str] = (),
) -> dict[str, object]:
    """`prominent` gives the options that go elsewhere than into the current container."""
    settings, initial = dict[str, object](), linked_settings()
    scope = task if TASKS[task].problems else ""  # Its defaults and choices are its own.
    for model in TASKS[task].models:
        if model is HardwareOptions:
            with next(iter(prominent.values()), None) or nullcontext():
                settings |= choose_hardware(task, initial)
            continue
        settings |= options_form(
            model, initial, leave_out=("replay", *leave_out), places=prominent, scope=scope
        )
    return settings


def open_kit(task: str, settings: Mapping[str, object]) -> TaskKit:
    try:
        return open_task(task, settings)
    except InputError as error:
        st.error(literal(f"Settings: {error}"))
        return open_task(task, {})
