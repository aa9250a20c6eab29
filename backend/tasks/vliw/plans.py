"""Plans for the built-in compiler, as something to search and as something for a model to write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import ValidationError

from backend.tasks.kit import Knobs
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.improvements import IMPROVEMENT_FILE
from verification.core.candidate import Candidate
from verification.tasks.vliw.build import opening_bracket

PLAN_FILE = "plan.json"

_SWITCHES = [name for name, field in Plan.model_fields.items() if field.annotation is bool]
# A data set has a level for each of these.
_LEVELS = _SWITCHES[: _SWITCHES.index("repack")]
_DIALS: Mapping[str, Sequence[int]] = {
    "select_span": (0, 2, 4, 8, 16, 32),
    "groups_in_flight": (*range(1, 33), 48, 64, 128),
    "stagger": (*range(25), 32, 48, 64),
    "gather_weight": (1, 2, 3, 4, 6, 8, 12, 16, 24, 32),
}
# With every switch on, these are the ones that matter.
_SEARCHED_DIALS: Mapping[str, Sequence[int]] = {
    "load_reserve": range(0, 15, 2),
    "flow_reserve": range(0, 41, 2),
    "refinements": (0, 30, 100, 300, 1000),
    "seed": range(100),
}
# Repacking ignores this. Without it, one group at a time would leave the scheduler nothing to do.
_UNSEARCHED: Knobs = {"groups_in_flight": 16}


class VliwPlans:
    knobs: Mapping[str, Sequence[int]] = {
        **dict.fromkeys(_SWITCHES, (False, True)),
        **_SEARCHED_DIALS,
    }
    start: Knobs | None = None
    choices: ClassVar[Mapping[str, Sequence[int]]] = {
        **knobs,
        "refinements": (0, 10, 30),  # More would take most of a step's time, for a few cycles.
        "groups_in_flight": (1, 2, 4, 8, 16, 32),
    }

    def __init__(self, unsearched: Knobs | None = None) -> None:
        """The values of the fields that are not among the knobs."""
        self._unsearched = unsearched or {}

    def space_from(self, given: Candidate | None) -> "VliwPlans":
        """A given plan keeps its own values in the fields that are not searched."""
        return VliwPlans((given and VliwPlans().knobs_of(given)) or _UNSEARCHED)

    def is_plan(self, candidate: Candidate) -> bool:
        return opening_bracket(candidate.code) == "{" and candidate.entry != IMPROVEMENT_FILE

    def candidate_with(self, knobs: Knobs) -> Candidate:
        plan = Plan.model_validate({**self._unsearched, **knobs})
        text = plan.model_dump_json(indent=2, exclude=None if plan.rewrites else {"rewrites"})
        return Candidate.of(PLAN_FILE, text + "\n")

    def knobs_of(self, candidate: Candidate) -> Knobs | None:
        if not self.is_plan(candidate):
            return None
        try:
            plan = Plan.model_validate_json(candidate.code)
        except ValidationError:
            return None
        # With other rewrites, the same knobs give other results.
        is_foreign = self._unsearched and plan.rewrites != self._unsearched.get("rewrites", ())
        return None if is_foreign else dict(plan)

    def candidate_of(self, text: str) -> Candidate:
        written = Candidate.of(PLAN_FILE, text)
        knobs = self.knobs_of(written)
        return written if knobs is None else self.candidate_with(knobs)

    def levels(self) -> dict[str, "_Level"]:
        """Each turns one more pass on."""
        return {name: _Level(_LEVELS[:count]) for count, name in enumerate(["scalar", *_LEVELS])}


@dataclass(frozen=True)
class _Level:
    switched_on: Sequence[str]

    @property
    def knobs(self) -> Mapping[str, Sequence[int]]:
        """Only the dials that change the program."""
        if "schedule" in self.switched_on:
            return _DIALS
        return (
            {"select_span": _DIALS["select_span"]} if "range_analysis" in self.switched_on else {}
        )

    @property
    def start(self) -> Knobs:
        return {name: values[0] for name, values in self.knobs.items()}

    def candidate_with(self, knobs: Knobs) -> Candidate:
        return VliwPlans().candidate_with({**knobs, **dict.fromkeys(self.switched_on, True)})

    def knobs_of(self, candidate: Candidate) -> Knobs | None:
        knobs = VliwPlans().knobs_of(candidate)
        return (
            knobs
            if knobs and [name for name in _SWITCHES if knobs[name]] == self.switched_on
            else None
        )
