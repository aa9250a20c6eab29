"""Readings over time. What is missing is a gap in the line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures import SERIES_COLOURS, quick_figure

Window = tuple[datetime, datetime]

# NVML's bits. The first, idleness, holds nothing back.
_THROTTLE_REASONS = {
    0x2: "set clocks",
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x10: "sync boost",
    0x20: "heat (software)",
    0x40: "heat (hardware)",
    0x80: "power brake",
    0x100: "display clocks",
}
_LONGEST_JOIN, _NAMED_BAND_SHARE = 2.5, 0.08


@dataclass(frozen=True)
class Chart:
    title: str
    columns: Mapping[str, str]
    """With the names that tell them apart."""
    unit: float = 1
    top: float | None = None


def throttle_reasons(bits: int) -> list[str]:
    return [reason for bit, reason in _THROTTLE_REASONS.items() if bits & bit]


def with_gaps(readings: pd.DataFrame, step: int) -> pd.DataFrame:
    """Adds an empty row wherever a device fell silent, so that no line is drawn across."""
    covered = readings["seconds"].clip(lower=step)
    pause = readings.groupby("device_id")["at"].shift(-1) - readings["at"]
    ends = readings.loc[pause > _LONGEST_JOIN * covered, ["device_id", "at"]]
    return pd.concat([readings, ends.assign(at=ends["at"] + 1)], ignore_index=True).sort_values(
        ["device_id", "at"]
    )


def reading_figure(
    readings: pd.DataFrame, chart: Chart, bands: pd.DataFrame, window: Window
) -> go.Figure:
    """Where a point stands for more than a second, a faint line keeps its spikes."""
    lines, devices = list[dict[str, Any]](), readings.groupby("device", sort=False)
    for place, (device, own) in enumerate(devices):
        times = own["time"].to_numpy().astype("datetime64[ms]").astype(float)
        for (column, name), dash in zip(chart.columns.items(), ("solid", "dot"), strict=False):
            means, spikes = (
                own[x].to_numpy("float32") / chart.unit for x in (column, f"{column}_spike")
            )
            line = {
                "name": f"{device} {name}".strip(),
                "x": times,
                "y": means,
                "mode": "lines",
                "line": {"color": SERIES_COLOURS[place % len(SERIES_COLOURS)], "dash": dash},
                "showlegend": devices.ngroups == 1 or dash == "solid",
                "legendgroup": str(device) if devices.ngroups > 1 else name,
            }
            lines.append(line)
            if not np.array_equal(means, spikes, equal_nan=True):
                faint = {"y": spikes, "opacity": 0.35, "showlegend": False}
                lines.append(line | faint | {"name": f"{line['name']} spike"})
    figure = _over_time(bands, window, lines)
    top = {"range": [0, 1.03 * chart.top]} if chart.top else {}
    figure.layout.yaxis = {"title": {"text": chart.title}, "rangemode": "tozero", **top}
    if readings[list(chart.columns)].isna().all(axis=None):
        _say(figure, "not reported")
    return figure.update_layout(
        showlegend=devices.ngroups * len(chart.columns) > 1, legend={"font": {"size": 13}}
    )


def throttle_figure(readings: pd.DataFrame, bands: pd.DataFrame, window: Window) -> go.Figure:
    figure, told = _over_time(bands, window), readings.dropna(subset="throttle")
    for place, (bit, reason) in enumerate(_THROTTLE_REASONS.items()):
        if len(held := told[told["throttle"] // bit % 2 == 1]):
            marker = {"color": SERIES_COLOURS[place % len(SERIES_COLOURS)], "symbol": "square"}
            figure.add_scatter(
                name=reason, x=held["time"], y=held["device"], mode="markers", marker=marker
            )
    if not figure.data:
        _say(figure, "never throttled" if len(told) else "not reported")
    return figure.update_yaxes(title={"text": "throttled"}, type="category").update_layout(
        showlegend=True
    )


def _over_time(
    bands: pd.DataFrame, window: Window, lines: Sequence[Mapping[str, Any]] = ()
) -> go.Figure:
    """Each job is a band, named if there is room."""
    shapes = []
    for band in bands.to_dict("records"):
        start, end = max(band["start"], window[0]), band["end"]
        has_room = (end - start) / (window[1] - window[0]) > _NAMED_BAND_SHARE
        label = {
            "text": f"job {band['job_id']}" * has_room,
            "textposition": "top left",
            "font": {"size": 13},
        }
        place = {"x0": start, "x1": end, "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
        shapes.append(
            {
                "type": "rect",
                "fillcolor": "rgba(138, 148, 160, 0.22)",
                "line": {"width": 0},
                "label": label,
                **place,
            }
        )
    return quick_figure(lines, shapes=shapes, xaxis={"type": "date", "range": list(window)})


def _say(figure: go.Figure, text: str) -> None:
    figure.add_annotation(text=text, xref="paper", yref="paper", x=0.5, y=0.5, showarrow=False)
    figure.update_yaxes(showticklabels=False, showgrid=False)
