"""How the lead changed."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from html import escape
from itertools import cycle

import plotly.graph_objects as go

from backend.leaderboard import Entry
from dashboard.figures import GREY, SERIES_COLOURS, quick_figure

_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross")
_MOST_NAMED = 8


def lead_figure(leads: Sequence[Entry], unit: str, epoch: datetime) -> go.Figure:
    """The legend has the latest leaders. `epoch` is the visitor's time at second 0."""

    def points(entries: Sequence[Entry]) -> dict[str, object]:
        times = [(epoch + timedelta(seconds=x.result.created_at)).isoformat() for x in entries]
        return {"x": times, "y": [each.result.objective for each in entries]}

    line = {"color": GREY, "width": 3, "shape": "hv"}
    traces = [points(leads) | {"line": line, "showlegend": False, "hoverinfo": "skip"}]
    names = dict.fromkeys(each.name for each in reversed(leads))
    looks = zip(names, cycle(SERIES_COLOURS), cycle(_SYMBOLS))
    for place, (name, colour, symbol) in enumerate(looks):
        own = [each for each in leads if each.name == name]
        traces.append(
            points(own)
            | {
                "name": escape(name, quote=False),  # Plotly reads some HTML.
                "mode": "markers",
                "marker": {"color": colour, "symbol": symbol, "size": 16},
                "hovertemplate": f"%{{fullData.name}}: %{{y:,}} {unit}<extra></extra>",
                "showlegend": place < _MOST_NAMED,
            }
        )
    return quick_figure(
        traces,
        xaxis={"title": {"text": "time of day"}, "type": "date", "nticks": 4, "tickangle": 0},
        yaxis={
            "title": {"text": f"{unit}, log scale"},
            "type": "log",
            "tickformat": ",~r",
            "nticks": 4,
            "minorloglabels": "complete",
        },
        showlegend=True,
    )
