"""Hardware Telemetry: each device's live figures, and what a chosen kernel does with a device."""

from collections.abc import Sequence

import streamlit as st

from dashboard import refresh
from dashboard.session import open_store
from dashboard.telemetry.features import show_features
from dashboard.telemetry.host import refresh_seconds, show_host
from dashboard.telemetry.profile import show_profile, show_profile_buttons
from dashboard.widgets.candidates import choose_gpu_candidate
from storage.records import HOST, Device

WINDOWS = {"5 min": 300, "1 hour": 3600, "6 hours": 21_600, "1 day": 86_400, "1 week": 604_800}


def devices_of(host: str | None) -> Sequence[Device]:
    """That host's devices, or by default the first host's."""
    devices = open_store().telemetry.devices()
    return [each for each in devices if each.host == (host or devices[0].host)]


def show_readings(host: str | None, seconds: int) -> None:
    if devices := devices_of(host):
        show_host(devices, seconds)
    else:
        st.subheader("No readings yet", anchor=False)
        st.text("A running worker reads its machine and that machine's GPUs once a second.")


hosts = list(dict.fromkeys(each.host for each in open_store().telemetry.devices()))
with st.container(horizontal=True, vertical_alignment="bottom"):
    window = st.segmented_control(
        "Window",
        list(WINDOWS),
        default="5 min",
        required=True,
        key="window",
        label_visibility="collapsed",
    )
    host = st.selectbox("Host", hosts, key="host", bind="query-params") if hosts[1:] else None
seconds = WINDOWS[window or "5 min"]
refresh.every(refresh_seconds(seconds), lambda: show_readings(host, seconds))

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
