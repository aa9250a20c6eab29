"""Somebody's own program, with the order to lift it and pack it anew.

The candidate is their files and one more, so it stays small and can be evaluated again anywhere.
"""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import ClassVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from backend.tasks.kit import Knobs
from backend.tasks.vliw.compiler.plan import MOST_REFINEMENTS, Plan
from backend.tasks.vliw.tree_walk import declared_facts
from verification.core.candidate import Candidate
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.sandbox import Limits
from verification.tasks.vliw.build import Build
from verification.tasks.vliw.isa import Program
from verification.tasks.vliw.options import VliwOptions

IMPROVEMENT_FILE = "improve.json"


class Improvement(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    improve: str
    """The builder or program, among the candidate's files."""
    refinements: int = Field(default=0, ge=0, le=MOST_REFINEMENTS)
    seed: int = Field(default=0, ge=0, lt=2**31)

    def program(self, candidate: Candidate, options: VliwOptions) -> Program:
        # Imported here, so that pages load neither Numba nor SciPy.
        from backend.tasks.vliw.compiler.lifting.lift import improve

        files = _without_order(candidate)
        if self.improve not in files:
            message = f"{IMPROVEMENT_FILE} names {self.improve!a}, which did not come with it"
            raise RejectedError(Status.BUILD_ERROR, message)
        limits = Limits(seconds=options.build_seconds)
        built = Build().program_of(Candidate(self.improve, files), options.shape, limits)
        facts = declared_facts(options.shape, with_indices=options.with_indices)
        return improve(
            built, facts, Plan(offload=True, refinements=self.refinements, seed=self.seed)
        )


class Improvements:
    knobs: ClassVar[Mapping[str, Sequence[int]]] = {"refinements": (0, 100, 1000)}
    start: Knobs | None = None

    def __init__(self, given: Candidate) -> None:
        order = _order_in(given)
        self._source, self._files = order.improve if order else given.entry, _without_order(given)

    def candidate_with(self, knobs: Knobs) -> Candidate:
        order = Improvement(improve=self._source, **knobs).model_dump_json(indent=2) + "\n"
        return Candidate(IMPROVEMENT_FILE, {IMPROVEMENT_FILE: order, **self._files})

    def knobs_of(self, candidate: Candidate) -> Knobs | None:
        order = _order_in(candidate)
        return order.model_dump(exclude={"improve"}) if order else None


def source_name(candidate: Candidate) -> str | None:
    """The file beside it that an order names."""
    order = _order_in(candidate)
    is_plain = order and order.improve and PurePosixPath(order.improve).name == order.improve
    return order.improve if order and is_plain else None


def _order_in(candidate: Candidate) -> Improvement | None:
    if candidate.entry != IMPROVEMENT_FILE:
        return None
    try:
        return Improvement.model_validate_json(candidate.code)
    except ValidationError:
        return None


def _without_order(candidate: Candidate) -> dict[str, str]:
    return {name: text for name, text in candidate.files.items() if name != IMPROVEMENT_FILE}
