"""Hardware features: whether the device has each, and whether the chosen kernel uses it."""

from collections.abc import Mapping

import pandas as pd
import streamlit as st

from backend.explorer.record import exploration_of
from backend.runtime.records import as_candidate
from dashboard import access, actions
from dashboard.session import open_store
from dashboard.widgets.tables import csv_button
from dashboard.widgets.text import literal
from storage.records import Device, Job, StoredCandidate
from verification.cuda.compile import DEFAULT_ARCHITECTURE
from verification.cuda.device_code.features import FEATURES, Feature
from verification.cuda.device_code.targets import TARGETS

_SEARCHED_JOBS = 30


def show_features(gpu: Device | None, stored: StoredCandidate | None) -> None:
    store, arch = open_store(), f"sm_{gpu and gpu.card['sm']}"
    arch = arch if arch in TARGETS else f"sm_{DEFAULT_ARCHITECTURE}"
    jobs = store.jobs.newest(_SEARCHED_JOBS, kind="explore", digest=stored.digest) if stored else []
    job = next((each for each in jobs if each.settings["arch"] == arch), None)
    found = exploration_of(store, job.id) if job and not job.state.active else None
    used = found.features if found and not found.failure else None

    device = literal(f"{gpu.card['name'] or 'The GPU'} has it") if gpu else "The device has it"
    table = {
        "Feature": [each.name for each in FEATURES],
        device: [_has(gpu, each) for each in FEATURES],
        "The kernel uses it": [_uses(used, each) if stored else "No kernel" for each in FEATURES],
    }
    with st.container(key="features"):
        st.table(pd.DataFrame(table).set_index("Feature"), border="horizontal")
    plain = {
        "feature": table["Feature"],
        "the device has it": table[device],
        "the kernel uses it": [used and used.get(each.name, "No") for each in FEATURES],
    }
    csv_button(lambda: pd.DataFrame(plain), "features", key="features")
    if job and used is not None:
        st.page_link(
            "explorer/view.py",
            label=f"Read from its code for {arch}: see it in the Compiler Explorer",
            icon=":material/code:",
            query_params={"job": str(job.id)},
        )
    elif stored:
        _offer_to_read(stored, arch, job)


def _has(gpu: Device | None, feature: Feature) -> str:
    if not (gpu and gpu.card["sm"]):
        return "Not reported" if gpu else "No GPU"
    return "Yes" if feature.is_on(gpu.card["sm"], mig=gpu.card["mig"]) else "No"


def _uses(used: Mapping[str, str] | None, feature: Feature) -> str:
    if used is None:
        return "Not read yet"
    return f"**Yes**: {literal(used[feature.name])}" if feature.name in used else "No"


def _offer_to_read(stored: StoredCandidate, arch: str, job: Job | None) -> None:
    off = not access.may_act() or bool(job and job.state.active)
    if st.button("Read its compiled code", icon=":material/code:", disabled=off):
        actions.submit("explore", "", {"arch": arch}, as_candidate(stored), stored.id)
        st.rerun()
    if job:
        st.caption(literal(f"Job {job.id} is {job.state}. {job.message}"))
