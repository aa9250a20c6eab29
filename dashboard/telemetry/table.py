"""Each device as it is now, one to a row, with those in trouble first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import streamlit as st

from backend.catalog import kind_named
from backend.tasks.hardware import NO_GPU, label_in
from backend.telemetry.throttling import TROUBLE, reasons_in
from dashboard import refresh
from dashboard.session import open_store
from dashboard.widgets.text import local_time
from storage.records import HOST, PROCESSES, Device, Job

GIGABYTE = 2**30

_SILENT_SECONDS, _HOT_CELSIUS = 10, 85
_HEADINGS = "Device", "Load", "Memory", "Temp.", "Power", "Clock", "State", "In use by"


def title_of(device: Device) -> str:
    return "Host" if device.key == HOST else f"GPU {device.card['index']}"


@dataclass(frozen=True)
class DeviceNow:
    device: Device
    reading: Mapping[str, Any] | None

    def level(self, name: str) -> float | None:
        return self.reading[name] if self.reading else None

    @property
    def is_in_trouble(self) -> bool:
        is_hot = (self.level("celsius") or 0) >= _HOT_CELSIUS
        return not self.reading or is_hot or bool(int(self.level("throttle") or 0) & TROUBLE)

    @property
    def state(self) -> str:
        if not self.reading:
            last = self.device.read_at
            return f"No reading since {local_time(last):%b %d, %H:%M:%S}" if last else "No reading"
        return ", ".join(reasons_in(self.level("throttle"))) or (
            "hot" if self.is_in_trouble else "ok"
        )


def as_they_are_now(devices: Sequence[Device]) -> list[DeviceNow]:
    telemetry = open_store().telemetry
    rows = telemetry.series([each.id for each in devices], telemetry.now() - _SILENT_SECONDS, 1)
    latest = {row["device_id"]: row for row in rows}
    found = [DeviceNow(each, latest.get(each.id)) for each in devices]
    return sorted(found, key=lambda each: (not each.is_in_trouble, each.device.key == HOST))


def show_devices(devices: Sequence[DeviceNow], *, with_hosts: bool = False) -> None:
    head = "".join(f"<th>{each}</th>" for each in _HEADINGS)
    rows = (
        f'<tr class="{"trouble" * each.is_in_trouble}">{"".join(_cells(each, with_hosts))}</tr>'
        for each in devices
    )
    st.html(f'<table class="devices"><tr>{head}</tr>{"".join(rows)}</table>')


def _cells(now: DeviceNow, with_host: bool) -> Iterator[str]:
    device, card = now.device, now.device.card
    name = device.host if device.key == HOST else card["name"] or "unnamed"
    where = f"{device.host}, " * (with_host and device.key != HOST)
    title = f"<b>{escape(where + title_of(device))}</b> {escape(name)}"
    yield f'<td title="{escape(_description(device))}">{title}</td>'
    load, used, size = now.level("utilization"), now.level("memory_bytes"), card.get("memory_bytes")
    yield _bar(load, 100, f"{load or 0:.0f}%")
    yield _bar(used, size, f"{(used or 0) / GIGABYTE:,.1f} of {(size or 0) / GIGABYTE:,.0f} GB")
    for level, unit in (("celsius", "°C"), ("watts", "W"), ("sm_megahertz", "MHz")):
        yield f"<td>{'' if (value := now.level(level)) is None else f'{value:,.0f} {unit}'}</td>"
    yield f'<td class="state">{"⚠ " * now.is_in_trouble}{escape(now.state)}</td>'
    yield f"<td>{escape(', '.join(dict.fromkeys(_users(device)))) if now.reading else ''}</td>"


def _bar(value: float | None, whole: float | None, text: str) -> str:
    if value is None or not whole:
        return "<td></td>"
    return f'<td class="bar" style="--share: {value / whole:.0%}">{text}</td>'


def _users(device: Device) -> Iterator[str]:
    """A process that a job's runner started is named by that job."""
    jobs = [x for x in refresh.active_jobs() if (x.runner or "").rpartition(":")[0] == device.host]
    if device.key == HOST:
        yield from (f"job {each.id} ({each.title})" for each in jobs)
    for process in device.card.get(PROCESSES, ()):
        family = {f"{device.host}:{pid}" for pid in (process["pid"], *process["ancestors"])}
        named = [f"job {x.id} ({x.title})" for x in jobs if x.runner in family and _may_use_gpu(x)]
        yield from named or [f"{process['name']} {process['pid']}"]


def _may_use_gpu(job: Job) -> bool:
    """One worker runs several jobs, so its process alone does not say which of them it is."""
    return kind_named(job.kind).trains or label_in(job.settings) != NO_GPU


def _description(device: Device) -> str:
    card = device.card
    if device.key == HOST:
        return f"{card['name']}, {card['cores']} cores"
    bandwidth, count = card["bytes_per_second"], card["multiprocessors"]
    facts = [
        card["architecture"],
        card["sm"] and f"sm_{card['sm']}",
        count and f"{count} SMs",
        card["mig"] and "MIG",
        bandwidth and f"{bandwidth / 1e9:,.0f} GB/s at most",
        card["driver"] and f"driver {card['driver']}",
    ]
    return ", ".join(filter(None, facts))
