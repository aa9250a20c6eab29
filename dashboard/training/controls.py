"""Which runs are shown, and the buttons that start and stop work."""

from collections.abc import Mapping
from functools import partial

import streamlit as st

from backend.runtime.modal.options import is_on_modal
from backend.runtime.records import DATASET_ARTIFACT
from backend.training.options import DatasetOptions, TrainOptions
from backend.training.recipe import OFFERED_MODELS
from dashboard import access, actions
from dashboard.session import open_store
from dashboard.widgets.options_form import options_form
from dashboard.widgets.task_choice import task_form
from dashboard.widgets.text import literal
from storage.records import Job, JobState, Run
from verification.core.options import options_of

_OFFERED_RUNS = 100
STARTED_HERE = _TRAIN, _DATASET = "train", "dataset"
_SCOPE = _TRAIN


def choose_runs(task: str) -> list[Run]:
    """Those in the URL, or else the newest. The first is shown in full."""
    runs = {
        each.name: each
        for each in open_store().runs.newest(_OFFERED_RUNS)
        if each.task in (task, "")
    }
    if not runs:
        return []
    chosen = [name for name in st.query_params.get_all("run") if name in runs] or [next(iter(runs))]
    if st.session_state.get("runs") != chosen:
        st.session_state["runs"] = chosen

    def keep_in_url() -> None:
        st.query_params.from_dict({"task": task, "run": st.session_state["runs"]})

    st.multiselect("Runs", list(runs), key="runs", on_change=keep_in_url, width=330)
    return [runs[name] for name in chosen]


def show_controls(task: str, shown: Run | None) -> None:
    store, off = open_store(), not access.may_act()
    model = st.selectbox(
        "Model",
        OFFERED_MODELS,
        index=None,
        placeholder="The preset's",
        accept_new_options=True,
        key="base_model",
        persist_state="session",
        width=240,
    )
    prominent = st.container(horizontal=True, vertical_alignment="bottom", width="content")
    buttons = st.container(horizontal=True, width="content")
    with st.popover("Settings"):
        first, second = st.columns(2)
        with first:
            places = dict.fromkeys(("action", "auto_continue"), prominent)
            settings = options_form(
                TrainOptions, {}, leave_out=("model",), places=places, scope=_SCOPE
            )
        with second:
            of_task, of_data = task_form(task, {}), options_form(DatasetOptions, {})

    last = store.jobs.get(shown.job_id) if shown else None
    active = store.jobs.newest(1, kind=_TRAIN, task=task, active=True)
    active = [last] if last and last.state.active else active
    with buttons:
        if st.button("Start training", icon=":material/play_arrow:", type="primary", disabled=off):
            _train(task, settings | of_task | {"model": model})
        if (
            shown
            and last
            and last.kind == _TRAIN
            and not is_on_modal(last.settings)
            and st.button("Next chunk", disabled=off or bool(active))
        ):
            _go_on(shown, last)
        ids = tuple(job.id for job in active)
        st.button(
            "Stop", icon=":material/stop:", disabled=off or not ids, on_click=actions.stop, args=ids
        )
        generates = st.button("Generate training data", disabled=off)
        if generates and actions.submit(_DATASET, task, of_task | of_data):
            st.rerun()


def _go_on(run: Run, last: Job) -> None:
    """Start the next chunk, with the run's own settings and the page's limits."""
    limits = ("chunk_steps", "auto_continue", "max_steps", "minutes", "target_cycles")
    typed = {
        each.name: st.session_state[f"option_{_SCOPE}_{each.name}"]
        for each in options_of(TrainOptions)
        if each.name in limits
    }
    _train(run.task, {**last.settings, **{name: value or None for name, value in typed.items()}})


def _train(task: str, settings: Mapping[str, object]) -> None:
    if actions.submit(_TRAIN, task, settings):
        st.query_params.from_dict({"task": task})  # The newest run is then this one.
        st.rerun()


def show_data_set(task: str) -> None:
    """And any training job that has no run to show for itself."""
    store = open_store()
    for job in store.jobs.newest(1, kind=_TRAIN, task=task):
        if not store.runs.newest(1, job_id=job.id):
            st.info(literal(f"Job {job.id} is {job.state}. {job.message}"))
    for job in store.jobs.newest(1, kind=_DATASET, task=task):
        if job.state is JobState.FINISHED:
            read = partial(store.artifacts.read_of_job, job.id, DATASET_ARTIFACT)
            label, name = f"Training data: {job.message}", f"{task}.jsonl"
            st.download_button(
                label, read, name, type="tertiary", icon=":material/download:", on_click="ignore"
            )
        else:
            st.progress(job.progress, literal(f"Training data: {job.state}. {job.message}"))
