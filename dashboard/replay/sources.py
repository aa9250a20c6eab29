"""What can be played: the store's jobs that have ended, and the recordings that come along."""

import atexit
import io
import tempfile
from pathlib import Path

import streamlit as st

from backend.recordings.reading import SHIPPED, import_recording
from backend.recordings.writing import SUFFIX
from dashboard import access, actions
from dashboard.replay.timeline import Timeline
from dashboard.session import job_in_url, open_store
from dashboard.shared import shared
from storage.records import Job
from storage.store import Store

_OFFERED = 200


def choose_timeline() -> Timeline:
    """The one in the URL; or else the newest job that has ended, or the first recording."""
    linked = job_in_url()
    jobs = [*filter(None, [linked]), *open_store().jobs.newest(_OFFERED)]
    ended = {f"Job {x.id}: {x.title}": x for x in jobs if x.attempt and not x.state.active}
    shipped = {
        f"Recording: {x.stem.replace('-', ' ')}": x for x in sorted(SHIPPED.glob(f"*{SUFFIX}"))
    }
    offered: dict[str, Job | Path] = {**ended, **shipped}
    named = (x for x, path in shipped.items() if path.stem == st.query_params.get("recording"))
    st.session_state["played"] = title = next(named, next(iter(offered)))

    def keep_in_url() -> None:
        chosen = offered[st.session_state["played"]]
        st.query_params.from_dict(
            {"recording": chosen.stem} if isinstance(chosen, Path) else {"job": str(chosen.id)}
        )

    st.selectbox(
        "Job",
        list(offered),
        key="played",
        on_change=keep_in_url,
        width=340,
        label_visibility="collapsed",
    )
    chosen = offered[title]
    if isinstance(chosen, Path):
        return _of_file(chosen)
    st.query_params["job"] = str(chosen.id)  # A job that ends meanwhile must not take its place.
    return _of_job(chosen.id, chosen.attempt)


def show_import() -> None:
    uploads = st.session_state.setdefault("imports", 0)  # A new key empties the uploader.
    key = f"import_{uploads}"

    def take() -> None:
        if file := st.session_state[key]:
            st.session_state["imports"] += 1
            if job := actions.import_job(io.BytesIO(file.getvalue()), file.name):
                st.query_params.from_dict({"job": str(job.id)})

    with st.popover("Import", disabled=not access.may_act()):
        st.file_uploader("A job that was exported. Nothing in it is run.", key=key, on_change=take)


@shared
def _of_job(job_id: int, attempt: int) -> Timeline:
    return Timeline(open_store(), open_store().jobs.get(job_id))


@st.cache_resource(show_spinner=False)
def _of_file(path: Path) -> Timeline:
    """The file is imported into a temporary store, so that read-only visitors can play it."""
    folder = tempfile.TemporaryDirectory(prefix="kernelforge-recording-")
    atexit.register(folder.cleanup)
    store = Store(Path(folder.name))
    return Timeline(store, import_recording(store, path, path.name))
