"""Shows a Plotly figure that changes while somebody looks at it.

`st.plotly_chart` builds a new chart whenever the data changes, which flickers and drops the zoom.
This updates the chart in place, with the plotly.js that comes in the `plotly` package.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from dashboard.drawing import LIBRARY, drawing_of
from dashboard.widgets.components import address_of, component

_HTML = '<div class="live-chart" role="figure">\n</div>'


def live_chart(
    figure: go.Figure | str,
    *,
    key: str,
    description: str,
    on_click: Callable[[str], None] | None = None,
    on_zoom: Callable[[tuple[float, float] | None], None] | None = None,
) -> None:
    """`figure` may be a drawing already. `on_click` gets the `customdata` of a clicked point.

    `on_zoom` gets the new range of the x axis, or None for all of it.
    """
    chart, library = _component_and_library()
    data = {
        "drawing": figure if isinstance(figure, str) else drawing_of(figure),
        "library": library,
        "description": description,
        "clickable": bool(on_click),
        "reportsZoom": bool(on_zoom),
    }

    def clicked() -> None:
        if on_click and (point := st.session_state[key].get("clicked")):
            on_click(str(point))

    def zoomed() -> None:
        match st.session_state[key].get("zoomed"):
            case [int() | float() as low, int() | float() as high] if on_zoom:
                on_zoom((low, high))
            case "out" if on_zoom:
                on_zoom(None)

    chart(key=key, data=data, on_clicked_change=clicked, on_zoomed_change=zoomed)


def preload_charts() -> None:
    """A browser takes a second to load plotly.js, so a page that awaits a click does it early."""
    chart, library = _component_and_library()
    chart(key="preloaded_charts", data={"library": library})


def _component_and_library() -> tuple[Any, str]:
    chart = component(Path(__file__).parent, _HTML, isolate_styles=False)  # As plotly.js needs.
    return chart, f"{address_of('plotly', LIBRARY.parent, chart)}/{LIBRARY.name}"
