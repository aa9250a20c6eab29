"""Overview: each task's best result, what is running, how verdicts fell, and the devices."""

import time
from collections.abc import Mapping
from typing import Any

import streamlit as st

from backend import demo
from dashboard import access, actions, refresh
from dashboard.overview.results import show_activity, show_bests
from dashboard.session import open_store, shared
from dashboard.telemetry.cards import GIGABYTE, SILENT_SECONDS, title_of
from dashboard.telemetry.figures import throttle_reasons
from dashboard.widgets.text import literal, state_badge
from storage.records import HOST, Device

_LISTED, _FORGOTTEN_SECONDS = 18, 86_400


def show_health() -> None:
    found = _health(int(time.time()) // 2)
    st.subheader("Devices", anchor=False)
    if not found:
        st.caption("A running worker reads its machine and that machine's GPUs once a second.")
    with st.container(horizontal=True):
        for state, summary, text in found[:_LISTED]:
            with st.container(
                border=True, width="content", horizontal=True, vertical_alignment="center"
            ):
                state_badge(state, summary)
                st.text(text)
    if found[_LISTED:]:
        st.caption(f"Hardware Telemetry has {len(found) - _LISTED:,} more.")


@shared
def _health(tick: int) -> list[tuple[str, str, str]]:
    """Those that need attention come first."""
    telemetry = open_store().telemetry
    now = telemetry.now()
    devices = [x for x in telemetry.devices() if (x.read_at or 0) > now - _FORGOTTEN_SECONDS]
    rows = telemetry.series([each.id for each in devices], now - SILENT_SECONDS, 1)
    latest = {row["device_id"]: row for row in rows}
    found = [_describe(each, latest.get(each.id)) for each in devices]
    return sorted(found, key=lambda each: each[0] == "ok")


def _describe(device: Device, reading: Mapping[str, Any] | None) -> tuple[str, str, str]:
    name = (
        device.host
        if device.key == HOST
        else f"{device.host}, {title_of(device)}: {device.card['name']}"
    )
    if reading is None:
        return "warning", "silent", name
    units = {
        "utilization": ("% busy", 1),
        "memory_bytes": (" GB used", GIGABYTE),
        "celsius": (" °C", 1),
        "watts": (" W", 1),
    }
    facts = [
        f"{reading[x] / size:,.0f}{unit}"
        for x, (unit, size) in units.items()
        if reading[x] is not None
    ]
    held_back = throttle_reasons(int(reading["throttle"] or 0))
    return *(
        ("warning", ", ".join(held_back)) if held_back else ("ok", "ok")
    ), f"{name}\n{', '.join(facts)}"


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


if refresh.taken().newest_job:
    refresh.every(1 if refresh.taken().active_jobs else None, show_results)
    show_demo()
else:
    show_invitation()
refresh.every(3, show_health)
