"""How each device is doing."""

import time
from collections.abc import Mapping
from typing import Any

import streamlit as st

from dashboard.session import open_store
from dashboard.shared import shared
from dashboard.telemetry.cards import GIGABYTE, SILENT_SECONDS, title_of
from dashboard.telemetry.figures import throttle_reasons
from dashboard.widgets.text import state_badge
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
