"""Readings over time. What is missing is a gap in the line.

These figures are plain data: for eight GPUs, Plotly's objects would take most of a refresh.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from backend.telemetry.throttling import REASONS
from dashboard.drawing import PlainFigure, packed
from dashboard.figures import SERIES_COLOURS

Window = tuple[datetime, datetime]
Layout = Mapping[str, Any]
Devices = Mapping[str, Mapping[Any, "np.ndarray[Any, Any]"]]

_LONGEST_JOIN, _LABEL_SHARE = 2.5, 0.14


@dataclass(frozen=True)
class Chart:
    title: str
    columns: Mapping[str, str]
    """The columns to draw, each with its name in the legend."""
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


def by_device(readings: pd.DataFrame) -> Devices:
    """From `device`, `time` and the levels. It is done once, for all charts."""
    numbers = readings.drop(columns="device").assign(
        time=readings["time"].astype("datetime64[ms]").astype("int64")
    )
    values, rows = numbers.to_numpy(float), readings.groupby("device", sort=False).indices
    return {
        str(x): dict(zip(numbers.columns, values[own].T, strict=True)) for x, own in rows.items()
    }


def reading_figure(devices: Devices, chart: Chart, axis: Layout) -> PlainFigure:
    """Where a point stands for more than a second, a faint line keeps its spikes."""
    lines, is_reported = list[dict[str, Any]](), False
    for place, (device, own) in enumerate(devices.items()):
        for (column, name), dash in zip(chart.columns.items(), ("solid", "dot"), strict=False):
            means, spikes = (own[each] / chart.unit for each in (column, f"{column}_spike"))
            is_reported |= not np.isnan(means).all()
            line = {
                "name": f"{device} {name}".strip(),
                "x": packed(own["time"], "f8"),
                "y": packed(means, "f4"),
                "mode": "lines",
                "line": {"color": SERIES_COLOURS[place % len(SERIES_COLOURS)], "dash": dash},
                "showlegend": len(devices) == 1 or dash == "solid",
                "legendgroup": device if len(devices) > 1 else name,
            }
            lines.append(line)
            if not np.array_equal(means, spikes, equal_nan=True):
                faint = {"y": packed(spikes, "f4"), "opacity": 0.35, "showlegend": False}
                lines.append(line | faint | {"name": f"{line['name']} spike"})
    top = (
        {"autorangeoptions": {"minallowed": 0, "maxallowed": 1.03 * chart.top}} if chart.top else {}
    )
    yaxis = {"title": {"text": chart.title}, "rangemode": "tozero", **top}
    layout = {**axis, "showlegend": len(devices) * len(chart.columns) > 1, "yaxis": yaxis}
    return {"data": lines, "layout": layout if is_reported else _saying("not reported", layout)}


def throttle_figure(devices: Devices, axis: Layout) -> PlainFigure:
    """A row for each device and reason, with a thick line that is broken where it did not hold."""
    lines, rows = list[dict[str, Any]](), list[str]()
    for device, own in devices.items():
        for (bit, reason), colour in zip(REASONS.items(), SERIES_COLOURS, strict=True):
            if (held := own["throttle"] // bit % 2 == 1).any():
                # Each reading is a short stroke, so that a lone one shows too.
                x, y = np.add.outer(own["time"], [0, 1000]), np.where(held, len(rows), np.nan)
                points = {"x": packed(x.ravel(), "f8"), "y": packed(y.repeat(2), "f4")}
                looks = {"mode": "lines", "line": {"color": colour, "width": 10}}
                lines.append({"name": reason, **points, **looks})
                rows.append(f"{device}: {reason}")
    ticks = {"tickvals": [*range(len(rows))], "ticktext": rows, "tickfont": {"size": 13}}
    yaxis = {**ticks, "range": [len(rows) - 0.5, -0.5], "title": {"text": "throttled"}}
    layout = {**axis, "showlegend": False, "yaxis": yaxis}
    is_told = any(not np.isnan(own["throttle"]).all() for own in devices.values())
    silence = "never throttled" if is_told else "not reported"
    return {"data": lines, "layout": layout if lines else _saying(silence, layout)}


def time_axis(bands: pd.DataFrame, window: Window) -> Layout:
    """Each job is a band. The longest come first, and are named where no other name is."""
    shapes, named = list[dict[str, object]](), list[tuple[str, datetime]]()
    room = _LABEL_SHARE * (window[1] - window[0])
    for band in bands.to_dict("records"):
        start, end = max(band["start"], window[0]), band["end"]
        is_late = start > window[1] - room
        at = end - room if is_late else start
        free = (x for x in ("top", "bottom") if all(y != x or abs(at - t) > room for y, t in named))
        if row := next(free, None):
            named.append((row, at))
        label = {
            "text": f"job {band['job_id']}" * bool(row),
            "textposition": f"{row or 'top'} {'right' if is_late else 'left'}",
            "font": {"size": 13},
        }
        place: dict[str, object] = {
            "x0": str(start),
            "x1": str(end),
            "yref": "paper",
            "y0": 0,
            "y1": 1,
        }
        looks = {"fillcolor": "rgba(138, 148, 160, 0.22)", "line": {"width": 0}, "layer": "below"}
        shapes.append({"type": "rect", "label": label, **place, **looks})
    # A new `range` would end a visitor's zoom at each refresh.
    low, high = (pd.Timestamp(each).value / 1e6 for each in window)
    xaxis = {"type": "date", "autorangeoptions": {"minallowed": low, "maxallowed": high}}
    margin = {"l": 84, "b": 52}  # With too little, each chart is drawn again to make room.
    return {"shapes": shapes, "xaxis": xaxis, "margin": margin, "legend": {"font": {"size": 13}}}


def _saying(text: str, layout: Layout) -> Layout:
    middle = {"xref": "paper", "yref": "paper", "x": 0.5, "y": 0.5, "showarrow": False}
    yaxis = {**layout["yaxis"], "showticklabels": False, "showgrid": False}
    return {**layout, "annotations": [{"text": text, **middle}], "yaxis": yaxis}
