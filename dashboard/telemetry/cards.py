"""A card for each device, from what it says of itself, beneath the one figure of the moment."""

from collections.abc import Sequence

import streamlit as st

from dashboard.session import open_store
from dashboard.widgets.text import local_time
from storage.records import HOST, Device

GIGABYTE = 2**30

SILENT_SECONDS = 10


def title_of(device: Device) -> str:
    return "Host" if device.key == HOST else f"GPU {device.card['index']}"


def show_cards(devices: Sequence[Device], now: float) -> None:
    live = [each for each in devices if each.read_at and now - each.read_at < SILENT_SECONDS]
    gpus = [each for each in live if each.key != HOST]
    recent = open_store().telemetry.series([each.id for each in gpus or live], now - 3, 1)
    busy = [row["utilization"] for row in recent if row["utilization"] is not None]
    headline, cards = st.columns([1, 5])
    with headline, st.container(key="headline"):
        st.metric(
            "GPUs busy" if gpus else "CPU busy", f"{sum(busy) / len(busy):.0f}%" if busy else None
        )
    with cards, st.container(horizontal=True):
        for device in devices:
            with st.container(border=True, width="content"):
                st.text("\n".join(_facts(device, is_live=device in live)))
        if all(each.key == HOST for each in devices):
            st.info("No NVIDIA GPU or driver was found on this host.", width=380)


def _facts(device: Device, *, is_live: bool) -> list[str]:
    card, memory = device.card, device.card.get("memory_bytes")
    size = memory and f"{memory / GIGABYTE:,.0f} GB"
    if device.key == HOST:
        lines = [[device.host], [card["name"]], [f"{card['cores']} cores", size]]
    else:
        bandwidth, count = card["bytes_per_second"], card["multiprocessors"]
        lines = [
            [f"{title_of(device)}: {card['name'] or 'unnamed'}"],
            [
                card["architecture"],
                card["sm"] and f"sm_{card['sm']}",
                count and f"{count} SMs",
                card["mig"] and "MIG",
            ],
            [
                size,
                bandwidth and f"{bandwidth / 1e9:,.0f} GB/s at most",
                card["driver"] and f"driver {card['driver']}",
            ],
        ]
    if not is_live:
        since = f"since {local_time(device.read_at):%b %d, %H:%M:%S}" if device.read_at else "yet"
        lines.append([f"No reading {since}"])
    return [", ".join(filter(None, line)) for line in lines]
