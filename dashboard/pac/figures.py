"""The PAC page's figures, as pure functions of DataFrames."""

import math
from collections.abc import Mapping
from itertools import chain, islice
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from dashboard.figures import BLUE, GREY, ORANGE, empty_figure, levels_marked
from verification.core.pac import PacStatement, bound_after

_CURVE_POINTS = 200
_MOST_DRAWN, _MOST_DRAWN_EDGES, _FEW = 60, 600, 12
# Okabe and Ito's lighter colours, so that numbers read on them. Shapes tell groups apart too.
_COLOURS = ("#56B4E9", "#E69F00", "#35C49B", "#F0E442", "#CC79A7", "#BBBBBB")
_SHAPES = ("circle", "square", "diamond", "hexagon", "pentagon")
_EDGE_LOOKS: dict[str, dict[str, Any]] = {
    "edge": {"color": GREY, "width": 2},
    "offending edge": {"color": ORANGE, "width": 8},
    "same label, other component": {"color": ORANGE, "width": 4, "dash": "dot"},
}


def bounds_up_to(passed: int, delta: float) -> pd.DataFrame:
    counts = sorted(set(map(round, np.geomspace(1, passed, _CURVE_POINTS)))) if passed else []
    bounds = [100 * bound_after(count, delta) for count in counts]
    return pd.DataFrame({"passed": counts, "percent": bounds})


def bound_figure(bounds: pd.DataFrame, wanted: PacStatement) -> go.Figure:
    figure, goal = empty_figure(), 100 * wanted.epsilon
    figure.add_scatter(
        x=bounds["passed"].tolist(),
        y=bounds["percent"].tolist(),
        mode="lines+markers",
        line={"color": BLUE, "width": 4},
        marker={"size": [0] * (len(bounds) - 1) + [14], "opacity": 1, "line_width": 0},
        hovertemplate="after %{x:,} inputs: less than %{y:.3g}%<extra></extra>",
    )
    figure.update_layout(levels_marked([(goal, f"epsilon<br>{goal:.12g}%", ORANGE)]))
    figure.update_xaxes(title_text="random inputs passed", range=[0, 1.03 * wanted.samples])
    figure.update_yaxes(
        title_text="failing inputs (%), log",
        type="log",
        range=[math.log10(goal / 2), math.log10(120)],
        tickformat=",~r",
        dtick=1,
    )
    return figure.update_layout(showlegend=False)


def laid_out(counterexample: Mapping[str, Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Vertices with their places and groups, and edges with their kinds."""
    graph: nx.Graph[int] = nx.empty_graph(counterexample["vertices"])
    graph.add_edges_from((u, v) for u, v in counterexample["edges"] if u != v)
    marked = {
        "offending edge": counterexample.get("offending_edge"),
        "same label, other component": counterexample.get("merged_vertices"),
    }
    centres = list(chain.from_iterable(filter(None, marked.values()))) or [0]
    nearest = dict.fromkeys(chain(*nx.bfs_layers(graph, centres), graph))
    # A race between warps needs many vertices only to keep its own far apart.
    telling = (v for v in nearest if len(graph) <= _FEW or graph.degree[v] or v in centres)
    drawn = graph.subgraph(islice(telling, _MOST_DRAWN))
    # This layout keeps separate components near each other.
    places = nx.spring_layout(drawn, seed=0, method="energy")
    if len(drawn) > _FEW and nx.is_connected(drawn):  # And this one keeps edges long enough to see.
        places = nx.kamada_kawai_layout(drawn, pos=places)
    vertices = pd.DataFrame.from_dict(places, orient="index", columns=["x", "y"]).sort_index()
    for column, key in (("label", "labels"), ("component", "components")):
        if key in counterexample:
            vertices[column] = [counterexample[key][v] for v in vertices.index]
    edges = [(u, v, "edge") for u, v in islice(drawn.edges, _MOST_DRAWN_EDGES)]
    edges += [(pair[0], pair[1], kind) for kind, pair in marked.items() if pair]
    return vertices, pd.DataFrame(edges, columns=["u", "v", "kind"])


def counterexample_figure(vertices: pd.DataFrame, edges: pd.DataFrame) -> go.Figure:
    """A kernel that crashed has no labels, and then there is one panel."""
    titles = {"label": "The kernel's labels", "component": "The true components"}
    panels = [column for column in titles if column in vertices]
    figure = make_subplots(1, len(panels), subplot_titles=[titles[each] for each in panels])
    size = 38 if len(vertices) <= _FEW else max(10, 400 // len(vertices))
    for place, column in enumerate(panels, 1):
        for kind, of_kind in edges.groupby("kind", sort=False):
            x, y = (_segments(vertices[axis], of_kind) for axis in "xy")
            named = {"name": kind, "showlegend": place == 1 and kind != "edge", "hoverinfo": "skip"}
            line = _EDGE_LOOKS[str(kind)]
            named["zorder"] = int(kind != "edge" and len(vertices) > _FEW)
            figure.add_scatter(x=x, y=y, mode="lines", line=line, row=1, col=place, **named)
        groups = pd.factorize(vertices[column])[0]
        figure.add_scatter(
            x=vertices["x"].tolist(),
            y=vertices["y"].tolist(),
            mode="markers+text" if size >= 24 else "markers",
            text=vertices.index.tolist(),
            textfont={"color": "black"},
            customdata=vertices[column].tolist(),
            marker={
                "size": size,
                "color": [_COLOURS[group % len(_COLOURS)] for group in groups],
                "symbol": [_SHAPES[group % len(_SHAPES)] for group in groups],
            },
            hovertemplate=f"vertex %{{text}}<br>{column} %{{customdata}}<extra></extra>",
            showlegend=False,
            row=1,
            col=place,
        )
    figure.update_annotations(font_size=20).update_xaxes(visible=False).update_yaxes(visible=False)
    return figure.update_layout(template={}, legend={"y": 0, "yanchor": "top"})


def _segments(coordinate: "pd.Series[float]", edges: pd.DataFrame) -> list[float | None]:
    ends = zip(coordinate[edges["u"]], coordinate[edges["v"]], strict=True)
    return [value for u, v in ends for value in (u, v, None)]
