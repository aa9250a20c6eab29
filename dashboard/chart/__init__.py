"""Shows a Plotly figure that changes while somebody looks at it.

`st.plotly_chart` builds a new chart whenever the data changes, which flickers and drops the zoom.
This updates the chart in place, with the plotly.js that comes in the `plotly` package.
"""

import json
from collections.abc import Callable
from importlib import resources
from pathlib import Path

import plotly.graph_objects as go
import streamlit as st
from streamlit.components.v1 import declare_component

_HERE = Path(__file__).parent


def live_chart(
    figure: go.Figure, *, key: str, description: str, on_click: Callable[[str], None] | None = None
) -> None:
    """`on_click` gets the `customdata` of a point that is clicked."""
    # Declaring a folder is the one public way to have Streamlit serve another package's file.
    folder = declare_component("plotly", path=str(resources.files("plotly") / "package_data"))
    component = st.components.v2.component(
        "kernelforge_chart",
        html='<div class="live-chart" role="figure">\n</div>',
        js=(_HERE / "chart.js").read_text("utf-8"),
        isolate_styles=False,  # plotly.js puts its styles in the document.
    )
    library = f"component/{folder.name}/plotly.min.js"
    data = {"figure": json.loads(figure.to_json()), "library": library, "description": description}

    def clicked() -> None:
        if on_click and (point := st.session_state[key].get("clicked")):
            on_click(str(point))

    component(key=key, data=data | {"clickable": bool(on_click)}, on_clicked_change=clicked)
