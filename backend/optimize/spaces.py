"""The `search` proposer. It tries each of a task's spaces in turn, then mostly the best."""

import math
import random
from dataclasses import replace

from backend.optimize.options import SearchOptions
from backend.optimize.proposer import Proposal, Proposer, Trial
from backend.optimize.search import SearchProposer
from backend.optimize.superoptimizing import Superoptimization
from backend.runtime.context import JobContext
from verification.core.candidate import Candidate
from verification.core.errors import InputError

_BEST_SHARE = 0.7


class SpacesProposer(Proposer):
    def __init__(
        self, context: JobContext, given: Candidate | None, options: SearchOptions | None = None
    ) -> None:
        self._context, self._given = context, given
        spaces = context.kit.search.spaces(given)
        self._only_given = bool(options and options.only_given)
        if given and self._only_given:
            starts = ((space, space.knobs_of(given)) for space in spaces)
            self._searches = [SearchProposer(*each) for each in starts if each[1] is not None]
        else:
            self._searches = [SearchProposer(space, space.start) for space in spaces]
        self._random = random.Random()
        # The searches around the given candidate, its own trial, and the best of theirs.
        self._around: list[SearchProposer] = []
        self._origin: Trial | None = None
        self._improved = math.inf
        self._superoptimization = Superoptimization(context)
        self._parents: dict[SearchProposer, int] = {}
        if given:
            for search in self._searches:
                search.expect(given)

    @property
    def is_busy(self) -> bool:
        return self._superoptimization.is_running

    def observe(self, trial: Trial) -> None:
        if trial.objective and trial.candidate == self._given and not self._origin:
            self._search_around(trial)
        for search in self._searches:
            search.observe(trial)
        self._superoptimization.observe(trial)
        best = min((search.best_cost for search in self._around), default=math.inf)
        if best < self._improved and trial is not self._origin:
            self._report_improvement(trial)
        self._improved = best

    def propose(self) -> Proposal | None:
        self._superoptimization.start_when_due()
        if found := self._superoptimization.take_result():
            self._search_from(found)
        order = sorted(filter(self._deserves_a_turn, self._searches), key=_promise)
        if order and order[0].has_begun and self._random.random() >= _BEST_SHARE:
            self._random.shuffle(order)
        for search in order:
            if proposal := search.propose():
                return replace(proposal, parent_id=proposal.parent_id or self._parents.get(search))
        return None

    def wind_down(self) -> bool:
        """If that is all that was asked for, the given candidate gets one try."""
        return self._only_given and not all(search.has_results for search in self._around)

    def _deserves_a_turn(self, search: SearchProposer) -> bool:
        """Repacking is slow. After one try it goes on only where the other spaces do no better."""
        if search not in self._around or not search.has_begun:
            return True
        others = (each for each in self._searches if each not in self._around)
        return all(
            each.has_tried_each_switch and each.best_cost >= search.best_cost for each in others
        )

    def _search_around(self, origin: Trial) -> None:
        self._origin, context = origin, self._context
        try:
            spaces = context.kit.search.spaces_around(
                origin.candidate,
                lambda name: context.store.artifacts.read(origin.candidate_id, name),
            )
        except InputError as error:
            context.log(str(error))
            return
        self._around = [SearchProposer(space, space.start) for space in spaces]
        self._searches[:0] = self._around
        self._parents |= dict.fromkeys(self._around, origin.candidate_id)

    def _search_from(self, superoptimized: Candidate) -> None:
        if any(search.holds(superoptimized) for search in self._searches):
            return
        for space in self._context.kit.search.spaces(superoptimized):
            self._searches.append(search := SearchProposer(space, space.knobs_of(superoptimized)))
            self._parents[search] = self._superoptimization.best.candidate_id
            for trial in self._superoptimization.trials:
                search.observe(trial)

    def _report_improvement(self, trial: Trial) -> None:
        if self._origin and self._origin.objective and trial.objective:
            spell = self._context.kit.task.objective.format
            before, after = spell(self._origin.objective), spell(trial.objective)
            name = self._origin.candidate.entry
            self._context.log(
                f"{name}, repacked: from {before} to {after} (candidate {trial.candidate_id})"
                if trial.objective < self._origin.objective
                else f"{name} stays at {before} so far: no shorter packing fits scratch."
            )


def _promise(search: SearchProposer) -> float:
    return search.best_cost if search.has_begun else -math.inf
