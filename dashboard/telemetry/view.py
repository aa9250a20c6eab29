"""Hardware Telemetry: each device's live figures, and what a chosen kernel does with a device."""

from collections.abc import Mapping, Sequence

import pandas as pd
import streamlit as st

from backend.explorer.record import exploration_of
from backend.runtime.records import as_candidate
from dashboard import access, actions, refresh
from dashboard.session import open_store
from dashboard.telemetry.host import refresh_seconds, show_host
from dashboard.telemetry.profile import show_profile, show_profile_buttons
from dashboard.telemetry.table import as_they_are_now, show_devices
from dashboard.url import NotFoundError
from dashboard.widgets.download import download_link
from dashboard.widgets.tables import csv_button
from dashboard.widgets.task_choice import choose_gpu_candidate
from dashboard.widgets.text import literal
from storage.records import HOST, Device, Job, StoredCandidate
from verification.cuda.compile import DEFAULT_ARCHITECTURE
from verification.cuda.device_code.features import FEATURES, Feature
from verification.cuda.device_code.targets import TARGETS

_SEARCHED_JOBS = 30
WINDOWS = {"5 min": 300, "1 hour": 3600, "6 hours": 21_600, "1 day": 86_400, "1 week": 604_800}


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


def devices_of(host: str | None) -> Sequence[Device]:
    """That host's devices, or by default the first host's."""
    devices = open_store().telemetry.devices()
    return [each for each in devices if each.host == (host or devices[0].host)]


def show_now(host: str | None) -> None:
    if not (devices := as_they_are_now(devices_of(host))):
        st.subheader("No readings yet", anchor=False)
        st.text("A running worker reads its machine and that machine's GPUs once a second.")
        return
    gpus = [each for each in devices if each.device.key != HOST]
    busy = [x for each in gpus or devices if (x := each.level("utilization")) is not None]
    figures, table = st.columns([1, 7])
    with figures:
        with st.container(key="headline"):
            share = f"{sum(busy) / len(busy):.0f}%" if busy else None
            st.metric("GPUs busy" if gpus else "CPU busy", share)
        if gpus:
            st.metric("In trouble", f"{sum(each.is_in_trouble for each in gpus)} of {len(gpus)}")
    with table:
        show_devices(devices)
        if not gpus:
            st.info("No NVIDIA GPU or driver was found on this host.")


def show_history(host: str | None, seconds: int) -> None:
    if devices := devices_of(host):
        show_host(devices, seconds)


hosts = list(dict.fromkeys(each.host for each in open_store().telemetry.devices()))
if (named := st.query_params.get("host")) and named not in hosts:
    raise NotFoundError("host", named)
host = (
    st.selectbox("Host", hosts, key="host", bind="query-params", width=300) if hosts[1:] else None
)
refresh.every(1, lambda: show_now(host))
with st.container(horizontal=True, vertical_alignment="center"):
    window = st.segmented_control(
        "Window",
        list(WINDOWS),
        default="5 min",
        required=True,
        key="window",
        bind="query-params",
        label_visibility="collapsed",
    )
    seconds = WINDOWS[window or "5 min"]
    if hosts:
        download_link("Readings as CSV", f"readings/{seconds}/{host or hosts[0]}")
refresh.every(refresh_seconds(seconds), lambda: show_history(host, seconds))

st.subheader("One kernel", anchor=False)
with st.container(horizontal=True, vertical_alignment="bottom"):
    stored = choose_gpu_candidate(key="profiled_candidate", in_url=True)
    if stored:
        show_profile_buttons(stored)
features_column, profile_column = st.columns([2, 3], gap="large")
with features_column:
    show_features(next((each for each in devices_of(host) if each.key != HOST), None), stored)
if stored:
    with profile_column:
        show_profile(stored)
