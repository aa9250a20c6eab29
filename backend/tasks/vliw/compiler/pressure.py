"""Keeps a schedule within scratch, without ever blocking it for good.

Room is set aside for all shared values and for running in program order. Operations that run ahead
of that order share the rest, and the next one in order is always let through.
"""

from collections import Counter
from collections.abc import Sequence

from backend.tasks.vliw.compiler.ops import SHARED, Op
from verification.tasks.vliw.isa import SCRATCH_SIZE, VLEN

# Operations that are under way for several cycles hold their sources and their results.
_SLACK_WORDS = 6 * VLEN


class Pressure:
    def __init__(self, ops: Sequence[Op]) -> None:
        # Scalars and vectors get separate parts of scratch, so their peaks add up.
        self._live = {1: 0, VLEN: 0}
        self._peak = {1: 0, VLEN: 0}
        readers = Counter(source for op in ops for source in op.sources if source.group != SHARED)
        self._readers = readers.copy()
        for op in ops:
            self.start(op)
            for width, words in self._live.items():
                self._peak[width] = max(self._peak[width], words)
            self.finish(op)
        shared = sum(op.width for op in ops if op.group == SHARED)
        self._room = SCRATCH_SIZE - shared - sum(self._peak.values()) - _SLACK_WORDS
        self._live, self._peak, self._readers = {1: 0, VLEN: 0}, {1: 0, VLEN: 0}, readers

    def admits(self, op: Op, *, at_once: bool) -> bool:
        """Whether `op` may run ahead. Done `at_once`, it can take a dying source's place."""
        if op.group == SHARED or not op.width:
            return True
        words = self._live[op.width] + op.width
        if at_once and any(
            each.width == op.width and self._readers[each] == 1 for each in op.sources
        ):
            words -= op.width
        growth = words - self._peak[op.width]
        if growth > 0:
            if sum(self._peak.values()) + growth > self._room:
                return False
            self._peak[op.width] = words
        return True

    def start(self, op: Op) -> None:
        if op.group != SHARED and op.width:
            self._live[op.width] += op.width

    def finish(self, op: Op) -> None:
        for source in op.sources:
            if source.group != SHARED:
                self._readers[source] -= 1
                if not self._readers[source]:
                    self._live[source.width] -= source.width
