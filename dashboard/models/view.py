"""Models: tune one, and take it away as a GGUF or Q4NX file."""

from functools import partial

import streamlit as st

from backend.doctor import examine_export
from backend.runtime.records import DATASET_ARTIFACT
from backend.training.checkpoints import RunFolder
from backend.training.finetune.options import DEFAULT_BASE, TuneOptions
from backend.training.finetune.plan import ADAPTER_FILES
from backend.training.recipe import OFFERED_MODELS
from dashboard import access, actions, refresh
from dashboard.models.export import megabytes, show_export
from dashboard.session import open_store
from dashboard.url import job_in_url, keep_in_url
from dashboard.widgets.download import download_link
from dashboard.widgets.options_form import options_form
from dashboard.widgets.table import opening_table
from dashboard.widgets.text import in_words_of_the_page, literal, local_time, refusal_toast
from storage.records import Job, JobState
from verification.core.errors import InputError
from verification.core.options import option_named

_OFFERED_JOBS = 20
_LISTED = 30
LISTED = 200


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
    is_asked = buttons.button(
        "Tune and export", icon=":material/play_arrow:", type="primary", disabled=not allowed
    )
    if is_asked and not (settings["name"] and (data_job or settings["data"])):
        refusal_toast("Give the model a name, and choose or upload its data.")
    elif is_asked:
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
        keep_in_url("job", job.id)
        st.rerun()


def show_adapters() -> None:
    store, is_empty = open_store(), True
    st.subheader("Adapters", anchor=False)
    for run in store.runs.newest(_LISTED):
        folder = RunFolder(store.home / "runs" / run.name)
        try:
            latest, saved = folder.latest, folder.manifest
            size = latest and (latest / ADAPTER_FILES[1]).stat().st_size
        except (InputError, OSError):  # A running job has just replaced it.
            continue
        if not (latest and saved and size):
            continue
        is_empty = False
        with st.container(horizontal=True, vertical_alignment="center"):
            trained = f"{saved.step} steps of GRPO on {saved.task}, writing {saved.action}"
            st.text(f"{run.name}: {saved.model} → {trained}, {megabytes(size)}", width="stretch")
            download_link("Download", f"adapters/{run.name}")
            if st.button("Export", key=f"export_{run.id}", disabled=not access.may_act()):
                start({"name": f"{run.name[:64]}-step{saved.step}", "adapter": str(latest)})
    if is_empty:
        st.caption("Each run of the Training Monitor is listed here, once it has a checkpoint.")


def show_exports(jobs: list[Job]) -> None:
    st.subheader("Exports", anchor=False)
    newest = {job.settings["name"]: job for job in reversed(jobs)}
    rows = {
        job.id: {
            "Name": job.settings["name"],
            "State": job.state.value,
            "From": (job.settings["adapter"] or job.settings["data"]).rpartition("/")[2],
            "Type": job.settings["quant"],
            "When": f"{local_time(job.created_at):%b %d, %H:%M}",
        }
        for job in sorted(newest.values(), key=lambda job: -job.id)
    }
    opening_table(rows, parameter="job", numeric=())


def show_empty() -> None:
    st.subheader("No model is tuned yet", anchor=False)
    st.text(
        "Give it a name and some data. Tune and export trains a LoRA adapter, merges it, and makes "
        "a GGUF for llama.cpp, which it loads and questions."
    )
    for finding in examine_export():
        if finding.fix:
            st.info(literal(f"{finding.name}: {in_words_of_the_page(finding.fix)}"))


jobs = open_store().jobs.newest(LISTED, kind="tune")
if shown := job_in_url(kind="tune") or next(iter(jobs), None):
    keep_in_url("job", shown.id)
with st.container(horizontal=True, vertical_alignment="bottom"):
    show_form(shown)
if shown:
    refresh.every(1 if shown.state.active else None, partial(show_export, shown.id))
else:
    show_empty()
exports_column, adapters_column = st.columns([11, 10], gap="large")
if jobs:
    with exports_column:
        show_exports(jobs)
with adapters_column if jobs else exports_column:
    show_adapters()
