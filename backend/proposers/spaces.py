"""The `search` proposer. It tries each of a task's spaces in turn, then mostly the best."""

import math
import random

from backend.jobs.context import JobContext
from backend.proposers.proposer import Proposal, Proposer, Trial
from backend.proposers.search import SearchProposer
from verification.candidate import Candidate

_BEST_SHARE = 0.7


class SpacesProposer(Proposer):
    def __init__(self, context: JobContext, given: Candidate | None) -> None:
        self._searches = [SearchProposer(space, space.start) for space in context.kit.spaces(given)]
        self._random = random.Random()
        if given:
            for search in self._searches:
                search.expect(given)

    def observe(self, trial: Trial) -> None:
        for search in self._searches:
            search.observe(trial)

    def propose(self) -> Proposal | None:
        order = sorted(self._searches, key=_promise)
        if order[0].has_begun and self._random.random() >= _BEST_SHARE:
            self._random.shuffle(order)
        return next(filter(None, (search.propose() for search in order)), None)


def _promise(search: SearchProposer) -> float:
    return search.best_cost if search.has_begun else -math.inf
