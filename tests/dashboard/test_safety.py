"""What stays text, and what thinning keeps."""

import json
import sys

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from backend import demo
from dashboard.drawing import drawing_of
from dashboard.series import VerdictSeries, thinned
from dashboard.widgets.tables import as_csv


def test_on_another_platform_the_demo_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert {each.task for each in demo.requests()} == {"vliw"}
    assert "use Linux or WSL2" in demo.caveats()[0]


def test_a_spreadsheet_gets_numbers_and_no_formula():
    cells = ["=1+1", " @x", "-2+3", "\tx", "-1,234.5", "3,16,6", 'a "b"', -7]
    rows = as_csv(pd.DataFrame({"+name": cells})).removeprefix("\ufeff").splitlines()
    expected = ["'+name", "'=1+1", "' @x", "'-2+3", "'\tx", "-1234.5", "3,16,6", 'a ""b""', "-7"]
    assert rows == [f'"{each}"' for each in expected]


def test_a_chart_draws_no_tag_but_its_own():
    bar = go.Bar(name='<a href="x">y</a>', hovertemplate="a<br>b<extra></extra>")
    (drawn,) = json.loads(drawing_of(go.Figure(bar)))["data"]
    assert drawn["name"] == '&lt;a href="x">y&lt;/a>'
    assert drawn["hovertemplate"] == "a<br>b<extra></extra>"


def test_thinning_keeps_spikes_both_ways():
    rows = pd.DataFrame({"x": range(100_000), "y": np.random.default_rng(0).random(100_000)})
    rows.loc[[123, 77_777], "y"] = 50, -50
    kept = thinned(rows, "x", "y")
    assert (len(kept) < 1_100, {0, 123, 77_777, 99_999} <= set(kept["x"])) == (True, True)


def test_a_series_read_in_pieces_keeps_every_best_and_its_count():
    values = 1000 + np.random.default_rng(0).random(30_000) * 99 - np.arange(30_000) / 1e3
    values[5_000], values[::7] = 9_999, np.nan
    rows = [(n + 1, n + 1, None if np.isnan(x) else x, n) for n, x in enumerate(values)]
    kept = VerdictSeries(lambda after: rows[after : after + 4_000]).rows()
    assert set(pd.Series(values).cummin().dropna()) <= set(kept["objective"])
    assert (kept["objective"].max(), kept["number"].max(), len(kept) < 2_500) == (
        9_999,
        30_000,
        True,
    )
