"""Turns a failure into a verdict's message and counterexample, and a counterexample into a call."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from verification.core.errors import InputError
from verification.core.task import SEED_LIMIT, KeepArtifact, RejectedError
from verification.cuda.call import Schedule
from verification.tasks.wcc import COUNTEREXAMPLE_ARTIFACT
from verification.tasks.wcc.case import LARGEST_SAMPLE, Case, HostWorkProbe
from verification.tasks.wcc.failure import WRONG_LABELS, Failure
from verification.tasks.wcc.graph import INVARIANTS, Graph
from verification.tasks.wcc.graph_files import MAX_VERTICES
from verification.tasks.wcc.inputs import REPLAYED
from verification.tasks.wcc.races import races_in, racing_lines
from verification.tasks.wcc.shrink import shrink

_BULKY = ("edges", "labels", "components")
_MOST_IN_A_VERDICT = 2000
_PROBE_KEY = "blindfold"  # Stored counterexamples call it so.


def rejection_for(found: Failure, keep: KeepArtifact) -> RejectedError:
    small = found if found.case.family == REPLAYED else shrink(found)
    data, case = _describe(small, found.case), small.case
    races = races_in(small.device, [case]) if small.kind == WRONG_LABELS else []
    data |= {"races": races} if races else {}
    keep(COUNTEREXAMPLE_ARTIFACT, json.dumps(data).encode())
    vertices = _counted(case.graph.vertices, "vertex", "vertices")
    edges = _counted(len(case.graph.edges), "edge", "edges")
    how = f"on the {small.device.name}" if small.device.is_gpu else f"{case.schedule} schedule"
    origin = case.name if small is found else f"shrunk from {case.name}"
    message = f"{small} ({vertices}, {edges}, {how}; {origin})"
    if races:
        entry = small.device.runner.compiled.candidate.entry
        message += f". Racing in that run: {racing_lines(races, entry)}"
    return RejectedError(found.status, message, in_brief(data))


def _counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def _describe(failure: Failure, found_in: Case) -> dict[str, Any]:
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
    if case.probe:
        data[_PROBE_KEY] = case.probe.value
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
    """The call that a counterexample describes. A whole verdict that holds one will do."""
    try:
        data = json.loads(content)
        data = data.get("counterexample", data)
        graph, earlier = _graph_of(data), data.get("called_before")
        if not 0 <= (seed := int(data["seed"])) < SEED_LIMIT:
            raise ValueError("its seed is out of range")
        probe = data.get(_PROBE_KEY, "sighted").upper()
        return Case(
            graph,
            REPLAYED,
            f"the replay of {name}",
            Schedule(data["schedule"]),
            seed,
            called_before=earlier and _graph_of(earlier),
            large=graph.vertices > LARGEST_SAMPLE and data.get("kind") != "budget",
            probe=None if probe == "SIGHTED" else HostWorkProbe[probe],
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
