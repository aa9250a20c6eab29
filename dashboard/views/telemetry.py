"""Hardware Telemetry: each device's card and live figures, with the jobs that ran meanwhile."""

import streamlit as st

from dashboard.session import open_store
from dashboard.telemetry.host import show_host

WINDOWS = {"5 min": 300, "1 hour": 3600, "6 hours": 21_600, "1 day": 86_400, "1 week": 604_800}


def show_hosts(seconds: int) -> None:
    devices = open_store().telemetry.devices()
    hosts = list(dict.fromkeys(each.host for each in devices))
    if not hosts:
        st.subheader("No readings yet", anchor=False)
        st.text("A running worker reads its machine and that machine's GPUs once a second.")
        return
    host = st.selectbox("Host", hosts, key="host", bind="query-params") if hosts[1:] else hosts[0]
    show_host([each for each in devices if each.host == host], seconds)


window = st.segmented_control(
    "Window",
    list(WINDOWS),
    default="5 min",
    required=True,
    key="window",
    label_visibility="collapsed",
)
seconds = WINDOWS[window or "5 min"]
# A longer window has fewer new points to show, and more rows to read.
st.fragment(show_hosts, run_every=max(3, seconds // 1800))(seconds)
