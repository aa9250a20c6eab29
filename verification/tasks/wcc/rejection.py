"""Turns the failure that a checker found into the verdict's message and counterexample."""

import json

from verification.core.task import KeepArtifact, RejectedError
from verification.tasks.wcc.artifacts import COUNTEREXAMPLE_ARTIFACT
from verification.tasks.wcc.counterexample import describe, in_brief
from verification.tasks.wcc.failure import Failure
from verification.tasks.wcc.inputs import REPLAYED
from verification.tasks.wcc.shrink import shrink


def rejection_for(found: Failure, keep: KeepArtifact) -> RejectedError:
    small = found if found.case.family == REPLAYED else shrink(found)
    data, case = describe(small, found.case), small.case
    keep(COUNTEREXAMPLE_ARTIFACT, json.dumps(data).encode())
    vertices = _counted(case.graph.vertices, "vertex", "vertices")
    edges = _counted(len(case.graph.edges), "edge", "edges")
    how = f"on the {small.device.name}" if small.device.is_gpu else f"{case.schedule} schedule"
    origin = case.name if small is found else f"shrunk from {case.name}"
    message = f"{small} ({vertices}, {edges}, {how}; {origin})"
    return RejectedError(found.status, message, in_brief(data))


def _counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
