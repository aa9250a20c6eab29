"""Which GPU's results a page shows, when candidates run on other hosts than the dashboard's."""

import socket
from collections.abc import Mapping

import streamlit as st

from backend.catalog import open_task_here
from backend.tasks.hardware import GPU_MODEL, NO_GPU, label_of
from dashboard.session import open_store
from storage.clock import SILENT_SECONDS
from verification.cuda.task import gpu_of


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
