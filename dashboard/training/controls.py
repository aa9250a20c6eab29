"""Which runs are shown, and the buttons that start and stop work."""

from collections.abc import Mapping

import streamlit as st

from backend.runtime.modal.options import is_on_modal
from backend.runtime.records import DATASET_ARTIFACT
from backend.training.options import DatasetOptions, TrainOptions
from backend.training.recipe import OFFERED_MODELS
from dashboard import access, actions
from dashboard.session import open_store
from dashboard.url import NotFoundError, job_in_url, keep_in_url, replace_url
from dashboard.widgets.download import download_link
from dashboard.widgets.options_form import options_form
from dashboard.widgets.task_choice import task_form
from dashboard.widgets.text import literal
from storage.records import Job, JobState, Run
from verification.core.options import options_of

_OFFERED_RUNS = 100
STARTED_HERE = _TRAIN, _DATASET = "train", "dataset"
_SCOPE = _TRAIN


def choose_runs(task: str) -> list[Run]:
    """Those in the URL, by name or by their job; or else the newest. The first is shown in full."""
    stored, job, chosen = open_store().runs, job_in_url(), st.query_params.get_all("run")
    runs = {x.name: x for x in stored.newest(_OFFERED_RUNS) if x.task in (task, "")}
    linked = [x for name in chosen for x in stored.newest(1, name=name)]
    if missing := set(chosen) - {each.name for each in linked}:
        raise NotFoundError("run", min(missing))
    linked = linked or (stored.of_job(job.id) if job else list(runs.values())[:1])
    if not linked:
        return []
    runs |= {each.name: each for each in linked}
    if not chosen:
        keep_in_url("run", chosen := [each.name for each in linked])
    if st.session_state.get("runs") != chosen:
        st.session_state["runs"] = chosen

    def choose() -> None:
        replace_url({"task": task, "run": st.session_state["runs"]})

    st.multiselect("Runs", list(runs), key="runs", on_change=choose, width=330)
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
    active = [each for each in (job_in_url(), last) if each and each.state.active][:1]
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
    if job := actions.submit(_TRAIN, task, settings):
        replace_url({"job": job.id})  # It has no run yet.
        st.rerun()


def show_data_set(task: str) -> None:
    """And any training job that has no run to show for itself."""
    store = open_store()
    linked = job_in_url()
    for job in [linked] if linked else store.jobs.newest(1, kind=_TRAIN, task=task):
        if not store.runs.of_job(job.id):
            st.info(literal(f"Job {job.id} is {job.state}. {job.message}"))
    for job in store.jobs.newest(1, kind=_DATASET, task=task):
        if job.state is JobState.FINISHED:
            download_link(
                f"Training data: {job.message}", f"jobs/{job.id}/artifacts/{DATASET_ARTIFACT}"
            )
        else:
            st.progress(job.progress, literal(f"Training data: {job.state}. {job.message}"))
