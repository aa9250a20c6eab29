"""A failure as JSON data, and the call that such data replays."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from verification.core.errors import InputError
from verification.core.task import SEED_LIMIT
from verification.tasks.wcc.case import LARGEST_SAMPLE, Blindfold, Case, Schedule
from verification.tasks.wcc.failure import Failure
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files import MAX_VERTICES
from verification.tasks.wcc.inputs import REPLAYED
from verification.tasks.wcc.invariants import INVARIANTS

_BULKY = ("edges", "labels", "components")
_MOST_IN_A_VERDICT = 2000


def describe(failure: Failure, found_in: Case) -> dict[str, Any]:
    case, graph = failure.case, failure.case.graph
    data: dict[str, Any] = {
        "kind": failure.kind,
        "message": failure.message,
        "found_in": {
            "input": found_in.name,
            "family": found_in.family,
            "vertices": found_in.graph.vertices,
            "edges": len(found_in.graph.edges),
        },
        **_as_data(graph),
        "components": graph.component_of.tolist(),
        "device": failure.device.name,
        "schedule": case.schedule.value,
        "seed": case.seed,
    }
    if case.called_before:
        data["called_before"] = _as_data(case.called_before)
    if case.blindfold:
        data["blindfold"] = case.blindfold.name.lower()
    if failure.place:
        data |= failure.place._asdict()
    if failure.labels is not None:
        shown_by = {each.invariant: list(each.vertices) for each in failure.violations}
        data["labels"] = failure.labels.tolist()
        data["invariants"] = {name: name not in shown_by for name in INVARIANTS}
        data["offending_edge"] = shown_by.get("edges")
        data["merged_vertices"] = shown_by.get("separation")
    return data


def in_brief(data: Mapping[str, Any]) -> dict[str, Any]:
    """A graph that would not shrink is only in the artifact."""
    is_bulky = max(data["vertices"], len(data["edges"])) > _MOST_IN_A_VERDICT
    return {key: value for key, value in data.items() if not (is_bulky and key in _BULKY)}


def replayed_case(content: bytes, name: str) -> Case:
    """From a counterexample, or from a whole verdict that holds one."""
    try:
        data = json.loads(content)
        data = data.get("counterexample", data)
        graph, earlier = _graph_of(data), data.get("called_before")
        if not 0 <= (seed := int(data["seed"])) < SEED_LIMIT:
            raise ValueError("its seed is out of range")
        return Case(
            graph,
            REPLAYED,
            f"the replay of {name}",
            Schedule(data["schedule"]),
            seed,
            called_before=earlier and _graph_of(earlier),
            large=graph.vertices > LARGEST_SAMPLE and data.get("kind") != "budget",
            blindfold=Blindfold[data.get("blindfold", "sighted").upper()],
        )
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: this is not JSON: {error.msg}") from None
    except KeyError as error:
        raise InputError(f"{name} is no counterexample to replay: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        reason = f": {error}" if type(error) is ValueError else ""
        raise InputError(f"{name} is no counterexample to replay{reason}") from None


def _as_data(graph: Graph) -> dict[str, Any]:
    return {"vertices": graph.vertices, "edges": graph.edges.tolist()}


def _graph_of(data: Mapping[str, Any]) -> Graph:
    vertices = int(data["vertices"])
    edges = np.array([(u, v) for u, v in data["edges"]], np.int64)
    if not 0 < vertices <= MAX_VERTICES or ((edges < 0) | (edges >= vertices)).any():
        raise ValueError(f"its edges do not lie within 1 to {MAX_VERTICES:,} vertices")
    return Graph.from_edges(vertices, edges)
