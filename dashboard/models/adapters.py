"""The adapters that `train` has saved, each ready to download or to export."""

from functools import partial

import streamlit as st

from backend.training.checkpoints import RunFolder
from backend.training.finetune.plan import ADAPTER_FILES
from dashboard import access
from dashboard.models.files import megabytes, zipped
from dashboard.models.form import start
from dashboard.session import open_store
from verification.core.errors import InputError

_LISTED = 30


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
            read = partial(zipped, latest, ADAPTER_FILES)
            st.download_button(
                "Download", read, f"{run.name}.zip", key=f"get_{run.id}", on_click="ignore"
            )
            if st.button("Export", key=f"export_{run.id}", disabled=not access.may_act()):
                start({"name": f"{run.name[:64]}-step{saved.step}", "adapter": str(latest)})
    if is_empty:
        st.caption("Each run of the Training Monitor is listed here, once it has a checkpoint.")
