"""The explorer's figures."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures import BLUE, empty_figure


def mix_figure(mix: pd.DataFrame) -> go.Figure:
    """`mix` has `kind` and `instructions`."""
    figure, counts = empty_figure(), mix["instructions"]
    figure.add_bar(
        x=mix["kind"].str.replace(" ", "<br>").tolist(),
        y=counts.tolist(),
        marker_color=BLUE,
        text=[f"{count:,}" for count in counts],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )
    figure.update_xaxes(tickangle=0, tickfont_size=13)
    figure.update_yaxes(title_text="instructions", range=[0, 1.2 * max(counts, default=1)])
    return figure.update_layout(showlegend=False)
