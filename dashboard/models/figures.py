"""The Models page's figures."""

import pandas as pd
import plotly.graph_objects as go

from dashboard.figures import BLUE, empty_figure


def timings_figure(stages: pd.DataFrame) -> go.Figure:
    """`stages` has `stage` and `seconds`, which is missing for one that is not finished."""
    seconds = stages["seconds"].astype(float)
    figure = empty_figure().add_bar(
        x=seconds.fillna(0).tolist(),
        y=stages["stage"].tolist(),
        orientation="h",
        marker_color=BLUE,
        text=["not finished" if pd.isna(each) else f"{each:,.1f} s" for each in seconds],
        textposition="outside",
        cliponaxis=False,
        hoverinfo="skip",
    )
    figure.update_xaxes(title_text="time (s)", range=[0, 1.25 * max(seconds.fillna(0).max(), 1)])
    return figure.update_yaxes(autorange="reversed", dtick=1).update_layout(
        showlegend=False, margin_t=0
    )
