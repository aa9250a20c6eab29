"""The inspector's figures."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from backend.optimize.ablation import ParameterImportance, SwitchEffect
from backend.tasks.vliw.findings import Bound, binding
from backend.tasks.vliw.inspection import InspectedRun
from dashboard.figures import BLUE, GREY, ORANGE, quick_figure
from verification.tasks.vliw.isa import ENGINES, SCRATCH_SIZE, SLOT_LIMITS

MOST_COLUMNS = 1500

_LIMITS = np.array([SLOT_LIMITS[engine] for engine in ENGINES])
_SCALE = [[0, "rgba(138, 148, 160, 0.08)"], [0.02, "rgba(86, 180, 233, 0.25)"], [1, BLUE]]


def heat_map(run: InspectedRun, shown: range) -> go.Figure:
    """Engines by cycle, above live scratch. Past `MOST_COLUMNS`, a column is several cycles."""
    inspection, step = run.inspection, -(-len(shown) // MOST_COLUMNS)
    firsts = np.arange(0, len(shown), step)
    edges = shown.start + np.append(firsts, len(shown))
    slots = np.add.reduceat(inspection.slots[shown.start : shown.stop], firsts, dtype=int)
    shares = slots / _LIMITS / np.diff(edges)[:, None]
    live = np.maximum.reduceat(inspection.live_words[shown.start : shown.stop], firsts)
    heat = {
        "type": "heatmap",
        "x": edges - 0.5,
        "y": list(ENGINES),
        "z": (100 * shares.T).round(1).tolist(),
        "zmin": 0,
        "zmax": 100,
        "ygap": 3,
        "colorscale": _SCALE,
        "colorbar": {"ticksuffix": "%", "thickness": 12, "len": 0.66, "y": 0.67, "outlinewidth": 0},
        "hoverlabel": {"align": "left"},
        "hovertemplate": f"%{{y}}: %{{z}}% full over {step:,} cycles<br>"
        "Zoom in for its slots<extra></extra>",
    }
    if step == 1:
        texts = [[_slots_text(run, cycle, engine) for cycle in shown] for engine in ENGINES]
        heat |= {"text": texts, "hovertemplate": "%{text}<extra></extra>"}
    scratch = {
        "x": edges[:-1],
        "y": live,
        "yaxis": "y2",
        "mode": "lines",
        "fill": "tozeroy",
        "line": {"color": ORANGE, "width": 1.5, "shape": "hv"},
        "hovertemplate": "cycle %{x:,}: %{y:,} live words<extra></extra>",
    }
    return quick_figure(
        [heat, scratch],
        xaxis={"title": {"text": "cycle"}, "anchor": "y2", "showgrid": False, "tickformat": ",d"},
        yaxis={"domain": [0.34, 1], "autorange": "reversed", "fixedrange": True, "showgrid": False},
        yaxis2={
            "domain": [0, 0.28],
            "range": [0, SCRATCH_SIZE],
            "tickvals": [0, SCRATCH_SIZE],
            "tickformat": ",d",
            "fixedrange": True,
            "title": {"text": "live<br>scratch"},
        },
        showlegend=False,
    )


def _slots_text(run: InspectedRun, cycle: int, engine: str) -> str:
    slots, bundle = run.slots_at(cycle, engine), run.inspection.bundles[cycle]
    where = f"cycle {cycle:,}" + (f", bundle {bundle:,}" if bundle >= 0 else "")
    return "<br>".join([where, f"{engine}: {len(slots)} of {SLOT_LIMITS[engine]} slots", *slots])


def bounds_figure(bounds: Sequence[Bound], cycles: int) -> go.Figure:
    binds = binding(bounds)
    colours = [ORANGE, *(BLUE if each == binds else GREY for each in bounds)]
    values = [cycles, *(each.cycles for each in bounds)]
    names, texts = ["achieved", *(each.name for each in bounds)], [f"{x:,}" for x in values]
    return _bars(names, values, texts, colours, "cycles: achieved, and each lower bound")


def switches_figure(worths: Sequence[SwitchEffect]) -> go.Figure:
    values = [100 * (1 - each.on / each.off) for each in worths]
    texts = [f"{each.off:,.0f} → {each.on:,.0f}" for each in worths]
    names = [each.name for each in worths]
    return _bars(names, values, texts, BLUE, "cycles saved by turning it on (%)")


def dials_figure(worths: Sequence[ParameterImportance]) -> go.Figure:
    values = [100 * each.importance for each in worths]
    texts = [f"best at {each.best:,}" for each in worths]
    return _bars([each.name for each in worths], values, texts, BLUE, "share of importance (%)")


def _bars(
    names: Sequence[str], values: Sequence[float], texts: Sequence[str], colours: object, title: str
) -> go.Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(values),
        "y": list(names),
        "text": list(texts),
        "textposition": "outside",
        "constraintext": "none",
        "cliponaxis": False,
        "marker": {"color": colours},
        "hoverinfo": "skip",
    }
    # Room for the labels, which stand beyond the bars' ends.
    low, high = min(*values, 0), max(*values, 1)
    room = 0.45 * (high - low)
    span = [low - room if low else 0, high + room]
    xaxis = {"title": {"text": title}, "range": span, "tickformat": ",d", "fixedrange": True}
    yaxis = {"autorange": "reversed", "fixedrange": True, "dtick": 1}
    return quick_figure([bars], xaxis=xaxis, yaxis=yaxis, showlegend=False)
