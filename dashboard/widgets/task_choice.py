"""Which task, settings, GPU and stored candidate a page shows.

The task and its settings follow a visitor from page to page.
"""

import socket
from collections.abc import Collection, Mapping
from contextlib import nullcontext

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from backend.catalog import GPU_TASKS, TASKS, open_task, open_task_here
from backend.tasks.hardware import GPU_MODEL, NO_GPU, HardwareOptions, label_of
from backend.tasks.kit import TaskKit
from dashboard import browser_state
from dashboard.session import open_store
from dashboard.url import (
    NotFoundError,
    candidate_in_url,
    has_just_arrived,
    job_in_url,
    keep_in_url,
    replace_url,
)
from dashboard.widgets.options_form import options_form
from dashboard.widgets.text import in_words_of_the_page, literal
from storage.clock import SILENT_SECONDS
from storage.records import Job, StoredCandidate
from verification.core.errors import InputError
from verification.cuda.task import gpu_of

PROBLEM_CHOICE = ("example", "problem_file")
_REMEMBERED = (*PROBLEM_CHOICE, "set", "graph", "graph_format")
_OFFERED = 200


def choose_task() -> str:
    """A job or candidate in the URL decides it; then the URL's `task`; then the last choice."""
    named = [*(job.task for job in _linked_jobs()), st.query_params.get("task")]
    named += [st.session_state.get("task"), browser_state.recall("task"), *TASKS]
    st.session_state["task"] = task = next(name for name in named if name in TASKS)
    if st.session_state.get("remembered_task") != task:  # Or two tabs would take turns.
        st.session_state["remembered_task"] = task
        browser_state.remember("task", task)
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
    replace_url({"task": st.session_state["task"]})


def _linked_jobs() -> list[Job]:
    store, candidate = open_store(), candidate_in_url()
    jobs = [job_in_url("job"), job_in_url("evaluation")]
    return [job for job in (*jobs, candidate and store.jobs.get(candidate.job_id)) if job]


def linked_settings() -> dict[str, object]:
    """A link to a run opens with that run's settings."""
    jobs = sorted(_linked_jobs(), key=lambda job: job.id)
    return {name: value for job in jobs for name, value in job.settings.items()}


def task_form(
    task: str, prominent: Mapping[str, DeltaGenerator], leave_out: Collection[str] = ()
) -> dict[str, object]:
    """`prominent` gives the options that go elsewhere than into the current container."""
    settings, linked, memory = dict[str, object](), linked_settings(), f"workload_{task}"
    initial = (browser_state.recall(memory) or {}) | linked
    imposed = linked if has_just_arrived() else ()
    scope = task if TASKS[task].problems else ""  # Its defaults and choices are its own.
    for model in TASKS[task].models:
        if model is HardwareOptions:
            with next(iter(prominent.values()), None) or nullcontext():
                settings |= choose_hardware(task, initial)
            continue
        settings |= options_form(
            model,
            initial,
            leave_out=("replay", *leave_out),
            places=prominent,
            scope=scope,
            imposed=imposed,
        )
    workload = {name: value for name, value in settings.items() if name in _REMEMBERED}
    if st.session_state.get(memory) != workload:
        st.session_state[memory] = workload
        browser_state.remember(memory, workload)
    return settings


def open_kit(task: str, settings: Mapping[str, object]) -> TaskKit:
    try:
        (kit := open_task(task, settings)).read_inputs()
        return kit
    except InputError as error:
        st.error(literal(in_words_of_the_page(f"Settings: {error}")))
        return open_task(task, {})


def choose_hardware(task: str, linked: Mapping[str, object]) -> dict[str, object]:
    """The default GPU is the linked job's, else this machine's, else a working host's."""
    telemetry, own = open_store().telemetry, label_of(gpu_of(open_task_here(task, {}).task))
    remote = {
        f"{each.card['name']} (sm_{each.card['sm']})": each.read_at or 0
        for each in sorted(telemetry.devices(), key=lambda each: each.read_at or 0)
        if each.host != socket.gethostname() and each.card.get("sm") and each.card["name"]
    }
    alive = [label for label, at in remote.items() if at > telemetry.now() - SILENT_SECONDS]
    named = [str(linked[GPU_MODEL])] if linked.get(GPU_MODEL) else []
    offered = list(dict.fromkeys([*named, *(alive if own == NO_GPU else ()), own, *remote]))
    if not offered[1:]:
        return {}
    chosen = st.selectbox(
        "Results from",
        offered,
        format_func=lambda label: "No GPU" if label == NO_GPU else label,
        key=f"hardware_{task}_{offered[0]}",
        persist_state="session",
        width=260,
    )
    return {GPU_MODEL: chosen}


def choose_gpu_candidate(*, key: str, in_url: bool = False) -> StoredCandidate | None:
    """The newest are offered. The one in the URL comes first, however old."""
    store, linked = open_store(), named.id if (named := candidate_in_url()) else None
    found = store.results.newest_built(_OFFERED, tasks=list(GPU_TASKS), also=linked)
    titles = {
        x.candidate_id: f"Candidate {x.candidate_id}: {x.entry}, {x.status.replace('_', ' ')}"
        for x in found
    }
    if in_url and linked and linked not in titles:
        raise NotFoundError("built GPU candidate", str(linked))
    if not titles:
        st.text("None is stored yet. Evaluate a WCC or operator kernel on Live Optimization.")
        return None
    if linked in titles and (in_url or key not in st.session_state):
        st.session_state[key] = linked
    chosen = st.selectbox(
        "Candidate",
        list(titles),
        format_func=titles.__getitem__,
        key=key,
        width=420,
        on_change=(lambda: keep_in_url("candidate", st.session_state[key])) if in_url else None,
    )
    if in_url:
        keep_in_url("candidate", chosen)
    return store.results.candidate(chosen)
