"""The search within one space. It knows the knobs, but nothing of what they mean.

Unless it is told where to start, it starts with everything off and turns the switches on one by
one. Then Optuna tunes the numbers of the best plan so far. In between each switch is flipped once,
which shows what it is worth beside the others, and later now and then.
"""

import math
import random
import time
from itertools import product
from typing import NamedTuple

import optuna

from backend.optimize.proposer import Proposal, Trial
from backend.tasks.kit import Knobs, Space
from verification.core.candidate import Candidate

Point = tuple[int, ...]
"""For each knob, the position of the chosen value. All zeros is everything off."""

_FIRST_FLIPS_SHARE, _FLIP_SHARE = 0.4, 0.1
# Each switch waits for the one before, but not for long: with everything off, a trial is slowest.
_PATIENCE_SECONDS = 6
# Optuna's cost grows with its history, so a long search goes on from its better results.
_LONGEST_HISTORY = 400
_MODEL_TRIES, _RANDOM_TRIES = 3, 1000


class _Seen(NamedTuple):
    candidate_id: int
    cost: float


class SearchProposer:
    def __init__(self, space: Space, start: Knobs | None = None) -> None:
        self._space = space
        self._names = list(space.knobs)
        self._switches = [i for i, values in enumerate(space.knobs.values()) if len(values) == 2]
        self._parameters = {
            name: optuna.distributions.IntDistribution(0, len(values) - 1)
            for name, values in space.knobs.items()
            if len(values) > 2
        }
        self._first_points = [
            tuple(int(i in self._switches[:count]) for i in range(len(self._names)))
            for count in range(len(self._switches) + 1)
        ]
        if start is not None:
            self._first_points = [self._nearest_point(start)]
        self._never_flipped = list(self._switches) if start is None else []
        self._random = random.Random()
        self._proposed: dict[Point, float] = {}  # With the time when it was.
        self._seen: dict[Point, _Seen] = {}
        self._best = self._first_points[-1]
        self._asked: dict[Point, optuna.Trial] = {}
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study: optuna.Study | None = None
        self._studied: Point | None = None
        self._study_size = 0

    @property
    def has_begun(self) -> bool:
        return bool(self._proposed)

    @property
    def has_results(self) -> bool:
        return bool(self._seen)

    @property
    def has_tried_each_switch(self) -> bool:
        return all(point in self._seen for point in self._first_points)

    @property
    def best_cost(self) -> float:
        return self._seen[self._best].cost if self._best in self._seen else math.inf

    def holds(self, candidate: Candidate) -> bool:
        return self._space.knobs_of(candidate) is not None

    def expect(self, candidate: Candidate) -> None:
        """Its result is on the way, so it is not to be proposed."""
        if (knobs := self._space.knobs_of(candidate)) is not None:
            self._proposed[self._nearest_point(knobs)] = time.monotonic()

    def observe(self, trial: Trial) -> None:
        knobs = self._space.knobs_of(trial.candidate)
        if knobs is None:
            return
        point = self._nearest_point(knobs)
        seen = _Seen(trial.candidate_id, math.log(trial.objective) if trial.objective else math.inf)
        self._proposed[point] = time.monotonic()
        self._seen[point] = seen
        # A tie goes to the newer: a switch may only pay once the numbers are tuned.
        if self._best not in self._seen or seen.cost <= self._seen[self._best].cost:
            self._best = point
        if asked := self._asked.pop(point, None):
            asked.study.tell(asked, seen.cost)

    def propose(self) -> Proposal | None:
        parent: int | None = None
        for point in self._first_points:
            if point in self._seen:
                parent = self._seen[point].candidate_id
            elif point not in self._proposed:
                return self._proposal(point, parent)
            elif time.monotonic() - self._proposed[point] < _PATIENCE_SECONDS:
                return None
        if self._best not in self._seen:
            return None
        chosen = self._flipped() or self._from_model() or self._at_random()
        return self._proposal(chosen, self._seen[self._best].candidate_id) if chosen else None

    def _flipped(self) -> Point | None:
        waiting = self._never_flipped
        share = _FIRST_FLIPS_SHARE if waiting else _FLIP_SHARE
        if not self._switches or self._random.random() >= share:
            return None
        switch = waiting.pop() if waiting else self._random.choice(self._switches)
        point = tuple(1 - choice if i == switch else choice for i, choice in enumerate(self._best))
        return None if point in self._proposed else point

    def _from_model(self) -> Point | None:
        outgrown = (
            self._studied != self._switches_of(self._best) or self._study_size > _LONGEST_HISTORY
        )
        if self._study is None or outgrown:
            self._study = self._new_study()
        for _ in range(_MODEL_TRIES):
            asked = self._study.ask(dict(self._parameters))
            self._study_size += 1
            point = self._best_with(asked.params)
            if point not in self._proposed:
                self._asked[point] = asked
                return point
            self._study.tell(asked, state=optuna.trial.TrialState.FAIL)
        return None

    def _at_random(self) -> Point | None:
        """When the model only repeats itself, look farther and farther from the best."""
        for tries in range(_RANDOM_TRIES):
            names = self._random.sample(
                list(self._parameters), min(len(self._parameters), 1 + tries // 8)
            )
            point = self._best_with(
                {name: self._random.randint(0, self._parameters[name].high) for name in names}
            )
            if point not in self._proposed:
                return point
        # A small space is searched to its end.
        everywhere = product(*(range(len(values)) for values in self._space.knobs.values()))
        return next((point for point in everywhere if point not in self._proposed), None)

    def _new_study(self) -> optuna.Study:
        """A study covers one setting of the switches, and starts from what is known about it."""
        self._studied = self._switches_of(self._best)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler())
        self._asked.clear()
        known = [each for each in self._seen if self._switches_of(each) == self._studied]
        known = sorted(known, key=lambda each: self._seen[each].cost)[: _LONGEST_HISTORY // 2]
        self._study_size = len(known)
        for point in known:
            params = {name: point[self._names.index(name)] for name in self._parameters}
            cost = self._seen[point].cost
            study.add_trial(
                optuna.trial.create_trial(
                    params=params, distributions=dict(self._parameters), value=cost
                )
            )
        return study

    def _switches_of(self, point: Point) -> Point:
        return tuple(point[i] for i in self._switches)

    def _best_with(self, changes: dict[str, int]) -> Point:
        return tuple(
            changes.get(name, now) for name, now in zip(self._names, self._best, strict=True)
        )

    def _nearest_point(self, knobs: Knobs) -> Point:
        """A plan that a person wrote may lie between the values that the search tries."""
        return tuple(
            values.index(min(values, key=lambda value: abs(value - knobs[name])))
            for name, values in self._space.knobs.items()
        )

    def _proposal(self, point: Point, parent_id: int | None) -> Proposal:
        self._proposed[point] = time.monotonic()
        chosen = zip(self._space.knobs.items(), point, strict=True)
        knobs = {name: values[choice] for (name, values), choice in chosen}
        return Proposal(self._space.candidate_with(knobs), parent_id)
