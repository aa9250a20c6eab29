"""The figures of an estimate: what each part of the GPU would take, and the roofline."""

import math
from collections.abc import Mapping
from html import escape

import plotly.graph_objects as go

from dashboard.figures import BLUE, GREY, ORANGE, SERIES_COLOURS, bar_figure, empty_figure
from verification.estimate.words import Estimate, duration

_PARTS_SHOWN = 6
_ROOFS = {"tensor_flops": "tensor cores", "fp32_flops": "float32"}


def limits_figure(kernel: Estimate) -> go.Figure:
    parts = sorted(kernel["limits"].items(), key=lambda each: each[1])[-_PARTS_SHOWN:]
    names, times = zip(*parts, strict=True)
    colours = [BLUE] * (len(parts) - 1) + [ORANGE]
    titles = ("L1, shared" if each == "L1" else escape(each) for each in names)
    figure = bar_figure(titles, times, map(duration, times), marker_color=colours)
    return figure.update_xaxes(title_text="µs, estimated", range=[0, 1.3 * times[-1]])


def roofline_figure(estimates: Mapping[str, Estimate]) -> go.Figure:
    """Kernels with no floating-point work are placed by their instructions."""
    kernels = {name: each["kernels"] for name, each in estimates.items()}
    has_flop = any(x["flop"] or x["tensor_flop"] for own in kernels.values() for x in own)
    unit, roofs = ("FLOP", _ROOFS) if has_flop else ("instructions", {"instructions": "issue"})
    peaks, figure, intensities = next(iter(estimates.values()))["roofline"], empty_figure(), []
    for colour, (name, own) in zip(SERIES_COLOURS, kernels.items(), strict=False):
        work = [x["flop"] + x["tensor_flop"] if has_flop else x["warp_instructions"] for x in own]
        placed = [(x, done) for x, done in zip(own, work, strict=True) if done and x["dram_bytes"]]
        intensities += (across := [done / each["dram_bytes"] for each, done in placed])
        figure.add_scatter(
            x=across,
            y=[1e6 * done / each["estimated_microseconds"] for each, done in placed],
            text=[escape(each["name"]) for each, _ in placed],
            name=name,
            showlegend=bool(name),
            mode="markers+text",
            textposition="middle right",
            marker={"size": 14, "color": colour},
        )
    ridges = {name: peaks[name] / peaks["bytes_per_second"] for name in roofs}
    low, high = (
        min([*intensities, *ridges.values()]) / 10,
        max([*intensities, *ridges.values()]) * 10,
    )
    for name, title in roofs.items():
        figure.add_scatter(
            x=[low, ridges[name], high],
            y=[low * peaks["bytes_per_second"], peaks[name], peaks[name]],
            text=["", "", f"{title} "],
            mode="lines+text",
            textposition="bottom left",
            line={"color": GREY, "width": 3},
            showlegend=False,
            hoverinfo="skip",
        )
    across_title = f"{unit} a byte of DRAM"
    figure.update_xaxes(
        title_text=across_title, type="log", range=[*map(math.log10, (low, high))], dtick=1
    )
    return figure.update_yaxes(
        title_text=f"{unit}/s, estimated", type="log", exponentformat="SI", dtick=1
    )
