"""Readings over time. What is missing is a gap in the line."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures import SERIES_COLOURS, empty_figure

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
    lines, devices = [], readings.groupby("device", sort=False)
    for place, (device, own) in enumerate(devices):
        for (column, name), dash in zip(chart.columns.items(), ("solid", "dot"), strict=False):
            lines.append(
                go.Scatter(
                    name=f"{device} {name}".strip(),
                    x=own["time"],
                    y=own[column] / chart.unit,
                    mode="lines",
                    line={"color": SERIES_COLOURS[place % len(SERIES_COLOURS)], "dash": dash},
                    showlegend=devices.ngroups == 1 or dash == "solid",
                    legendgroup=str(device) if devices.ngroups > 1 else name,
                )
            )
    figure = _over_time(bands, window).add_traces(lines)
    figure.update_yaxes(
        title_text=chart.title, rangemode="tozero", range=chart.top and [0, 1.03 * chart.top]
    )
    if readings[list(chart.columns)].isna().all(axis=None):
        _say(figure, "not reported")
    return figure.update_layout(showlegend=len(lines) > 1, legend_font_size=13)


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
    return figure.update_yaxes(title_text="throttled", type="category").update_layout(
        showlegend=True
    )


def _over_time(bands: pd.DataFrame, window: Window) -> go.Figure:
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
    return empty_figure().update_layout(shapes=shapes).update_xaxes(type="date", range=list(window))


def _say(figure: go.Figure, text: str) -> None:
    figure.add_annotation(text=text, xref="paper", yref="paper", x=0.5, y=0.5, showarrow=False)
    figure.update_yaxes(showticklabels=False, showgrid=False)
