"""The roofline: each kernel's rate of work, beneath what memory and arithmetic allow."""

import html

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dashboard.figures import GREY, SERIES_COLOURS, empty_figure

WORK = {"flops": "FLOP", "double_flops": "FP64 FLOP", "instructions": "warp instructions"}

_GIGA, _MARGIN, _MOST_KERNELS = 1e9, 10, 8


def roofline_figure(kernels: pd.DataFrame, work: str) -> go.Figure:
    """Its rows are a profile's figures, with `kernel`. Without peaks there is no roof."""
    kernels, figure = kernels.head(_MOST_KERNELS), empty_figure()
    rates = kernels[f"{work}_per_second"]
    intensities = rates / kernels["dram_bytes_per_second"]
    peaks = kernels.reindex(columns=[f"peak_{work}_per_second", "peak_dram_bytes_per_second"]).max()
    if peaks.gt(0).all():
        top, bandwidth = peaks
        ridge = top / bandwidth
        ends = min(intensities.min(), ridge) / _MARGIN, max(intensities.max(), ridge) * _MARGIN
        along = np.array([ends[0], ridge, ends[1]])
        figure.add_scatter(
            name=f"roof: {bandwidth / _GIGA:,.0f} GB/s, {top / _GIGA:,.0f} G {WORK[work]}/s",
            x=along.tolist(),
            y=(np.minimum(along * bandwidth, top) / _GIGA).tolist(),
            mode="lines",
            line={"color": GREY, "width": 3},
        )
    points = zip(kernels["kernel"], intensities, rates, SERIES_COLOURS, strict=False)
    for name, intensity, rate, colour in points:
        marker = {"color": colour, "size": 16}
        figure.add_scatter(
            name=html.escape(name), x=[intensity], y=[rate / _GIGA], mode="markers", marker=marker
        )
    logarithmic = {"type": "log", "tickformat": ",~r", "dtick": 1}
    figure.update_xaxes(title_text=f"{WORK[work]} for each byte of DRAM traffic", **logarithmic)
    figure.update_yaxes(title_text=f"G {WORK[work]}/s", **logarithmic)
    return figure.update_layout(showlegend=True)
