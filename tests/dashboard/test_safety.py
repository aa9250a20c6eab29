"""Who may act, what stays text, and what thinning keeps."""

import json
import sys
import time
from contextlib import closing

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from backend import demo
from backend.runtime import placement
from backend.runtime.executor import LocalExecutor
from backend.runtime.placement import run_in_its_place
from backend.runtime.runner import JobRunner
from backend.service import access as rules
from dashboard import access
from dashboard.drawing import drawing_of
from dashboard.series import Trail, thinned
from dashboard.widgets.tables import as_csv
from verification.sandbox import Confinement

UNCONFINED = Confinement(False, "no sandbox")


@pytest.mark.parametrize(
    ("environment", "is_remote", "is_unlocked", "is_confined", "may_act"),
    [
        ({}, False, False, False, True),
        ({}, True, True, True, False),
        ({"KERNELFORGE_PASSWORD": "x"}, False, False, True, False),
        ({"KERNELFORGE_PASSWORD": "x"}, True, True, True, True),
        ({"KERNELFORGE_PASSWORD": "x"}, True, True, False, False),
        ({"KERNELFORGE_PASSWORD": "x", "KERNELFORGE_READ_ONLY": "1"}, False, True, True, False),
    ],
)
def test_who_may_act(monkeypatch, environment, is_remote, is_unlocked, is_confined, may_act):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(access, "is_remote", lambda: is_remote)
    monkeypatch.setattr(access, "confinement", lambda: Confinement(is_confined, ""))
    monkeypatch.setattr(access.st, "session_state", {"knows_the_password": is_unlocked})
    assert access.may_act() is may_act


def test_each_wrong_guess_costs_a_second(monkeypatch):
    monkeypatch.setenv("KERNELFORGE_PASSWORD", "é")
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    assert [rules.Gate().admits(each) for each in ("", "\ud800", "é")] == [False, False, True]
    assert waits == [1, 1, 0]


def test_a_worker_without_a_sandbox_refuses_a_remote_visitors_job(store, monkeypatch):
    monkeypatch.setattr(placement, "confinement", lambda: UNCONFINED)
    job = store.jobs.enqueue("evaluate", "vliw", {}, runner="here", needs_sandbox=True)
    with closing(LocalExecutor(quick=True)) as executor:
        JobRunner(store, job, executor, run_in_its_place).run()
    assert "would run unconfined" in store.jobs.get(job.id).message


def test_on_another_platform_the_demo_says_what_it_leaves_out(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setenv("PATH", "/a/mac")  # What was found is cached by it.
    assert {each.task for each in demo.requests()} == {"vliw"}
    assert "use Linux or WSL2" in demo.caveats()[0]


def test_a_spreadsheet_gets_numbers_and_no_formula():
    cells = ["=1+1", " @x", "-2+3", "\tx", "-1,234.5", "3,16,6", 'a "b"', -7]
    rows = as_csv(pd.DataFrame({"+name": cells})).decode("utf-8-sig").splitlines()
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


def test_a_trail_read_in_pieces_keeps_every_best_and_its_count():
    values = 1000 + np.random.default_rng(0).random(30_000) * 99 - np.arange(30_000) / 1e3
    values[5_000], values[::7] = 9_999, np.nan
    rows = [(n + 1, n + 1, None if np.isnan(x) else x, n) for n, x in enumerate(values)]
    kept = Trail(lambda after: rows[after : after + 4_000]).rows()
    assert set(pd.Series(values).cummin().dropna()) <= set(kept["objective"])
    assert (kept["objective"].max(), kept["number"].max(), len(kept) < 2_500) == (
        9_999,
        30_000,
        True,
    )
