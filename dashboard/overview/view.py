"""Overview: each task's best result, what is running, how verdicts fell, and the devices."""

import streamlit as st

from backend import demo
from dashboard import access, actions, refresh
from dashboard.overview.alerts import show_alerts
from dashboard.overview.results import show_activity, show_bests
from dashboard.session import open_store
from dashboard.telemetry.table import as_they_are_now, show_devices
from dashboard.widgets.chart import preload_charts
from dashboard.widgets.text import literal

_LISTED, _FORGOTTEN_SECONDS = 18, 86_400


def show_health() -> None:
    telemetry = open_store().telemetry
    since = telemetry.now() - _FORGOTTEN_SECONDS
    found = as_they_are_now([x for x in telemetry.devices() if (x.read_at or 0) > since])
    st.subheader("Devices", anchor=False)
    if not found:
        st.caption("A running worker reads its machine and that machine's GPUs once a second.")
        return
    show_devices(found[:_LISTED], with_hosts=len({each.device.host for each in found}) > 1)
    if found[_LISTED:]:
        st.caption(f"Hardware Telemetry has {len(found) - _LISTED:,} more.")


def show_invitation() -> None:
    st.title("Make a kernel faster, and trust the verdict", anchor=False)
    st.text(
        "The demo starts real jobs. A search takes a VLIW kernel from 147,734 cycles to under "
        "1,363, while the verifier catches a race in a CUDA kernel and draws it. It needs no GPU."
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        _button(is_first=True)
        st.page_link("live/view.py", label="Edit a kernel", icon=":material/edit:")
        st.page_link("replay/view.py", label="Play a recording", icon=":material/history:")
    st.caption(literal(" ".join(demo.caveats())))
    preload_charts()


def show_demo() -> None:
    if not refresh.taken().active_jobs:
        _button(is_first=False)


def _button(*, is_first: bool) -> None:
    st.button(
        "Run the demo",
        icon=":material/play_arrow:",
        type="primary" if is_first else "tertiary",
        help=None if is_first else literal(" ".join(demo.caveats())),
        on_click=actions.run_demo,
        disabled=not access.may_act(),
    )


# Links to this address that name a selection are Live Optimization's.
if {"task", "job", "candidate", "evaluation", "sample"} & st.query_params.keys():
    st.switch_page("live/view.py", query_params=st.query_params.to_dict())


def show_results() -> None:
    show_bests()
    show_activity()


refresh.every(3, show_alerts)
if refresh.taken().newest_job:
    refresh.every(1 if refresh.taken().active_jobs else None, show_results)
    show_demo()
else:
    show_invitation()
refresh.every(3, show_health)
