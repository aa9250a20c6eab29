"""The form that starts a tune."""

import streamlit as st

from backend.runtime.records import DATASET_ARTIFACT
from backend.training.finetune.options import DEFAULT_BASE, TuneOptions
from backend.training.recipe import OFFERED_MODELS
from dashboard import access, actions
from dashboard.session import open_store
from dashboard.widgets.options_form import options_form
from storage.records import Job, JobState
from verification.core.options import option_named

_OFFERED_JOBS = 20


def show_form(shown: Job | None) -> None:
    store, allowed = open_store(), access.may_act()
    row = st.container(horizontal=True, vertical_alignment="bottom", width="content")
    base = st.selectbox(
        "Base",
        (DEFAULT_BASE, *OFFERED_MODELS),
        accept_new_options=True,
        key="tuned_base",
        persist_state="session",
        width=340,
    )
    jobs = store.jobs.newest(_OFFERED_JOBS, kind="dataset")
    made = {job.id: job for job in jobs if job.state is JobState.FINISHED}
    data_job = st.selectbox(
        "Data",
        list(made),
        index=None,
        format_func=lambda number: f"Job {number}, {made[number].task}: {made[number].message}",
        placeholder="A generated set, or your own",
        width=270,
    )
    upload, buttons = (st.container(horizontal=True, width="content") for _ in range(2))
    with st.popover("Settings"):
        places = {"name": row, "data": upload}
        settings = options_form(
            TuneOptions, {}, leave_out=("base", "adapter"), places=places, scope="tune"
        )
    if buttons.button(
        "Tune and export", icon=":material/play_arrow:", type="primary", disabled=not allowed
    ):
        if data_job and not settings["data"]:
            content = store.artifacts.read_of_job(data_job, DATASET_ARTIFACT)
            settings["data"] = actions.keep_files(
                option_named(TuneOptions, "data"), {f"{made[data_job].task}.jsonl": content}
            )
        start(settings | {"base": base})
    active = (shown.id,) if shown and shown.state.active else ()
    off = not (allowed and active)
    buttons.button("Stop", icon=":material/stop:", disabled=off, on_click=actions.stop, args=active)


def start(settings: dict[str, object]) -> None:
    if job := actions.submit("tune", "", settings):
        st.query_params["job"] = str(job.id)
        st.rerun()
