"""One host: its charts, and the energy of its jobs."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from dashboard.drawing import drawing_of
from dashboard.session import open_store, shared
from dashboard.telemetry.figures import (
    Chart,
    by_device,
    reading_figure,
    throttle_figure,
    time_axis,
    with_gaps,
)
from dashboard.telemetry.table import GIGABYTE, title_of
from dashboard.widgets.chart import live_chart
from dashboard.widgets.tables import csv_button
from dashboard.widgets.text import local_time
from storage.records import HOST, Device, HostAttempt

_POINTS, _MOST_BANDS, _JOBS_A_PAGE, _MOST_JOBS = 600, 60, 10, 10_000
_GPU_CHARTS = (
    Chart("GPU busy (%)", {"utilization": ""}, top=100),
    Chart("power (W)", {"watts": ""}),
    Chart("GPU memory (GB)", {"memory_bytes": ""}, unit=GIGABYTE),
    Chart("memory busy (%)", {"memory_activity": ""}, top=100),
    Chart("temperature (°C)", {"celsius": ""}),
    Chart("clocks (MHz)", {"sm_megahertz": "SM", "memory_megahertz": "memory"}),
    Chart(
        "PCIe (GB/s)",
        {"sent_bytes_per_second": "sent", "received_bytes_per_second": "received"},
        unit=GIGABYTE,
    ),
)
_HOST_CHARTS = (
    Chart("CPU busy (%)", {"utilization": ""}, top=100),
    Chart("host memory (GB)", {"memory_bytes": ""}, unit=GIGABYTE),
    Chart("workers", {"workers": ""}),
)


def refresh_seconds(window_seconds: int) -> int:
    """A longer window has fewer new points to show, and more rows to read."""
    return max(3, window_seconds // 1800)


def show_host(devices: Sequence[Device], seconds: int) -> None:
    now = open_store().telemetry.now()
    tick = int(now) // refresh_seconds(seconds)
    drawings, attempts = _drawn(devices[0].host, seconds, tick, local_time(0))
    if not drawings:
        st.text("There is no reading in this window.")
        return
    with st.container(key="small_charts"):
        columns = st.columns(2, gap="large")
        for place, (title, drawing) in enumerate(drawings.items()):
            with columns[place % 2]:
                live_chart(drawing, key=f"{title}_{devices[0].id}_{seconds}", description=title)
    _show_jobs(attempts, tuple(each.id for each in devices if each.key != HOST))


@shared
def _drawn(
    host: str, seconds: int, tick: int, epoch: datetime
) -> tuple[dict[str, str], list[HostAttempt]]:
    store, step = open_store(), max(seconds // _POINTS, 1)
    devices = store.telemetry.devices([host])
    now, titles = store.telemetry.now(), {each.id: title_of(each) for each in devices}
    gpus = [each.id for each in devices if each.key != HOST]
    names, rows = store.telemetry.table(list(titles), now - seconds, step)
    attempts = store.jobs.attempts_on(host, now - seconds, _MOST_JOBS)
    if not rows:
        return {}, attempts

    table = with_gaps(pd.DataFrame(np.array(rows, float), columns=names), step)
    table = table.assign(device=table["device_id"].map(titles), time=_local(table["at"]))
    longest = sorted(attempts, key=lambda each: each.started_at - each.ended_at)[:_MOST_BANDS]
    bands = pd.DataFrame(map(vars, longest), columns=["job_id", "kind", "started_at", "ended_at"])
    bands = bands.assign(start=_local(bands["started_at"]), end=_local(bands["ended_at"]))
    axis = time_axis(bands, (local_time(now - seconds), local_time(now)))
    of_gpus = dict(by_device(table))
    of_host = {
        x: of_gpus.pop(x) for x in (titles[each] for each in titles.keys() - gpus) if x in of_gpus
    }
    figures = {each.title: reading_figure(of_gpus, each, axis) for each in _GPU_CHARTS if of_gpus}
    if of_gpus:
        throttling = {"throttling": throttle_figure(of_gpus, axis)}
        figures = throttling | figures if throttling["throttling"]["data"] else figures | throttling
    figures |= {each.title: reading_figure(of_host, each, axis) for each in _HOST_CHARTS}
    return {title: drawing_of(figure) for title, figure in figures.items()}, attempts


def _local(unix_seconds: "pd.Series[Any]") -> "pd.Series[pd.Timestamp]":
    return pd.to_datetime(unix_seconds.astype(float), unit="s", origin=local_time(0))


def _show_jobs(attempts: Sequence[HostAttempt], gpus: tuple[int, ...]) -> None:
    st.subheader("Jobs in this window", anchor=False)
    if not attempts:
        st.caption("None has run on this host.")
        return
    pages = math.ceil(len(attempts) / _JOBS_A_PAGE)
    first = (st.pagination(pages, key="jobs_page") - 1) * _JOBS_A_PAGE if pages > 1 else 0
    table = _jobs_table(tuple(attempts[first : first + _JOBS_A_PAGE]), gpus, local_time(0))
    st.table(table.set_index("Job"), border="horizontal")
    st.caption("Energy is all that this host's GPUs drew while the job ran, whoever used them.")
    csv_button(lambda: table, "energy", key="energy")


@shared
def _jobs_table(
    attempts: Sequence[HostAttempt], gpus: Sequence[int], epoch: datetime
) -> pd.DataFrame:
    rows, telemetry = [], open_store().telemetry
    for attempt in attempts:
        joules = telemetry.joules(gpus, attempt.started_at, attempt.ended_at) if gpus else None
        rows.append(
            {
                "Job": f"{attempt.job_id}: {attempt.kind} {attempt.task}",
                "Started": f"{local_time(attempt.started_at):%b %d, %H:%M:%S}",
                "Ran for": f"{attempt.ended_at - attempt.started_at:,.0f} s",
                "GPU energy": "not measured" if joules is None else f"{joules / 3600:,.2f} Wh",
            }
        )
    return pd.DataFrame(rows)
