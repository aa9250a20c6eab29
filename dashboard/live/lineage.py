"""The run of a language model or an agent: its tree of candidates, and what each attempt cost."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from backend.optimize.llm.history import Attempt, attempts_of
from dashboard.figures import BLUE, GREY, ORANGE, empty_figure
from dashboard.session import open_store
from dashboard.url import keep_in_url
from dashboard.widgets.chart import live_chart
from dashboard.widgets.tables import csv_button
from storage.records import PERSON, Job, Result
from verification.core.objective import Objective

_ROOT_NODE: dict[str, object] = {
    "node": "start",
    "parent": None,
    "attempt": 0,
    "place": 0.0,
    "status": "example",
    "label": "example",
}
_TABLE_HEIGHT = 280
_LOOKS = {
    "correct": (BLUE, "circle"),
    "incorrect": (ORANGE, "x"),
    "build_error": ("#CC79A7", "square"),
    "runtime_error": ("#E69F00", "diamond"),
    "timeout": ("#E69F00", "hourglass"),
    "not_evaluated": (GREY, "pentagon"),
    "no_code": (GREY, "triangle-down"),
    "waiting": (GREY, "circle-open"),
    "example": (GREY, "hexagon"),
}
_MOST_LABELLED_ATTEMPTS, _MOST_LABELLED_SAMPLES = 7, 7


def show_lineage(run: Job, objective: Objective) -> None:
    store = open_store()
    attempts = attempts_of(store, run.id)
    results = store.results.of_job(run.id)
    given = next((each for each in results if each.proposer == PERSON), None)
    if "proposer" in run.settings:
        nodes = lineage_nodes(attempts, given, objective)
    else:
        nodes = _nodes_of_an_agent(results, objective)
    figure = lineage_figure(nodes)
    with st.container(key="shortest_chart"):
        live_chart(figure, key=f"lineage_{run.id}", description="Lineage", on_click=_open)
    if attempts:
        is_long = len(attempts) > _MOST_LABELLED_ATTEMPTS
        with st.container(height=_TABLE_HEIGHT if is_long else "content", border=False):
            st.table(_costs(attempts), border="horizontal")
        csv_button(
            lambda: _costs(attempts).reset_index(names="Attempt"), "attempts", key="attempts"
        )


def _open(node: str) -> None:
    kind, _, number = node.partition(" ")
    if kind in ("sample", "candidate") and number.isdecimal():
        keep_in_url(kind, number)
        st.rerun()


def lineage_nodes(
    attempts: Sequence[Attempt], given: Result | None, objective: Objective
) -> pd.DataFrame:
    """A sample's parent is the code that its prompt showed."""
    root = dict(_ROOT_NODE)
    node_of: dict[int | None, str] = {}
    if given:
        root |= {
            "node": f"candidate {given.candidate_id}",
            "status": given.status,
            "label": f"yours<br>{_label_of(given, objective)}",
        }
    nodes = [root]
    for attempt in attempts:
        middle = (1 + max(each.sample.number for each in attempt.outcomes)) / 2
        for outcome in attempt.outcomes:
            node = f"sample {outcome.sample.id}"
            nodes.append(
                {
                    "node": node,
                    "parent": node_of.get(outcome.sample.parent_id, root["node"]),
                    "attempt": attempt.number,
                    "place": middle - outcome.sample.number,
                    "status": outcome.status,
                    "label": outcome.summary(objective)
                    + ("<br>(repeat)" if outcome.is_repeat else ""),
                }
            )
            if outcome.result and not outcome.is_repeat:
                node_of[outcome.result.candidate_id] = node
    return pd.DataFrame(nodes).set_index("node")


def _nodes_of_an_agent(results: Sequence[Result], objective: Objective) -> pd.DataFrame:
    """A candidate follows its parent on one row, and a second child starts another."""
    nodes, last_of_row = [_ROOT_NODE | {"label": "start"}], [_ROOT_NODE["node"]]
    known = {each.candidate_id for each in results}
    for attempt, result in enumerate(results, 1):
        parent = f"candidate {result.parent_id}" if result.parent_id in known else nodes[0]["node"]
        last_of_row += [parent] * (parent not in last_of_row)
        last_of_row[row := last_of_row.index(parent)] = node = f"candidate {result.candidate_id}"
        looks = {"status": result.status, "label": _label_of(result, objective)}
        nodes.append({"node": node, "parent": parent, "attempt": attempt, "place": -row, **looks})
    table = pd.DataFrame(nodes).set_index("node")
    return table.assign(place=table["place"] + (len(last_of_row) - 1) / 2)


def _label_of(result: Result, objective: Objective) -> str:
    value = result.objective
    return objective.format(value) if value else result.status.replace("_", " ")


def lineage_figure(nodes: pd.DataFrame) -> go.Figure:
    figure, (x, y) = empty_figure(), _branches(nodes)
    line = {"color": GREY, "width": 1.5, "shape": "spline"}
    figure.add_scatter(x=x, y=y, mode="lines", line=line, hoverinfo="skip", showlegend=False)
    last, widest = int(nodes["attempt"].max()), float(nodes["place"].abs().max())
    has_room = last <= _MOST_LABELLED_ATTEMPTS and 2 * widest < _MOST_LABELLED_SAMPLES
    for status, group in nodes.groupby("status", sort=False):
        colour, shape = _LOOKS[str(status)]
        figure.add_scatter(
            name=str(status).replace("_", " "),
            x=group["attempt"].tolist(),
            y=group["place"].tolist(),
            customdata=group.index.tolist(),
            text=group["label"].tolist(),
            mode="markers+text" if has_room else "markers",
            textposition="bottom center",
            marker={"color": colour, "symbol": shape, "size": 26 if has_room else 13},
            hovertemplate="%{text}<extra></extra>",
            showlegend=status != "example",
        )
    figure.update_xaxes(
        title_text="attempt (click one to open it)",
        range=[-0.5, max(last, 1) + 0.5],
        dtick=1 + last // 20,
        showgrid=False,
    )
    figure.update_yaxes(visible=False, range=[-widest - 0.8, widest + 0.4])
    return figure.update_layout(showlegend=True)


def _branches(nodes: pd.DataFrame) -> tuple[list[float | None], list[float | None]]:
    """One that skips an attempt passes between that attempt's nodes, not through one."""
    points: list[tuple[float | None, float | None]] = []
    for _, child in nodes.dropna(subset="parent").iterrows():
        parent = nodes.loc[str(child["parent"])].to_dict()
        between = parent["place"] + (0.35 if child["place"] >= parent["place"] else -0.55)
        skipped = range(parent["attempt"] + 1, child["attempt"])
        points.append((parent["attempt"], parent["place"]))
        points += [(attempt, between) for attempt in sorted({*skipped[:1], *skipped[-1:]})]
        points += [(child["attempt"], child["place"]), (None, None)]
    return [x for x, _ in points], [y for _, y in points]


def _costs(attempts: Sequence[Attempt]) -> pd.DataFrame:
    def told(tokens: int | None) -> str:
        return "not told" if tokens is None else f"{tokens:,}"

    rows = {
        f"Attempt {attempt.number}": {
            "Tokens in": told(attempt.tokens("input")),
            "Tokens out": told(attempt.tokens("output")),
            "The model's time": f"{attempt.model_seconds:,.1f} s",
            "With judging": f"{attempt.seconds:,.1f} s",
        }
        for attempt in attempts
    }
    return pd.DataFrame.from_dict(rows, orient="index")
