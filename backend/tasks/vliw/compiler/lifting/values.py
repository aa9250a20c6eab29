"""Follows a program word by word: each write makes a new value, with an interval that holds it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from backend.tasks.vliw.compiler.intervals import binary_range, hull
from backend.tasks.vliw.compiler.ir import Range, Region
from backend.tasks.vliw.compiler.lifting.memory import Accesses, AddressRange, declared
from backend.tasks.vliw.compiler.lifting.steps import NotLiftableError, Step
from verification.tasks.vliw.isa import SCRATCH_SIZE, Effect

NOBODY = -1
"""The maker of the zeros that scratch starts with."""
# Stores that cannot be told from loads make the work quadratic, and leave nothing to gain.
_MOST_CONFLICTS = 2_000_000

_binary = lru_cache(2**16)(binary_range)


@dataclass(frozen=True, slots=True)
class Traced:
    step: Step
    made: range
    read: tuple[list[int], ...]
    """For each operand, its values."""
    reach: AddressRange | None
    fed_by: Sequence[int]
    """For a load, the stores whose words it may get."""


class Values:
    """Values and steps are known by their numbers."""

    def __init__(self, bundles: Iterable[Sequence[Step]], regions: Sequence[Region]) -> None:
        self.steps: list[Traced] = []
        self.addresses = list(range(SCRATCH_SIZE))
        self.makers = [NOBODY] * SCRATCH_SIZE
        self._regions = regions
        self._ranges = [Range(0, 0)] * SCRATCH_SIZE
        self._held = list(range(SCRATCH_SIZE))
        self._accesses, self._conflicts = Accesses(), 0
        for bundle in bundles:
            traced = [self._trace(step) for step in bundle]
            for each in traced:  # Only now: a bundle reads before it writes.
                self._held[each.step.written.start : each.step.written.stop] = each.made

    def live_steps(self) -> list[int]:
        """Those that the results depend on."""
        results = (x.addresses for x in self._regions if x.is_result)
        reaches = [AddressRange(each[0], each[-1], is_exact=True) for each in results]
        live = {step for reach in reaches for step, _ in self._accesses.stores_in(reach)}
        for number in reversed(range(len(self.steps))):
            if number in live:
                traced = self.steps[number]
                live.update(traced.fed_by, (self.makers[x] for each in traced.read for x in each))
        return sorted(live - {NOBODY})

    def _trace(self, step: Step) -> Traced:
        number, operation = len(self.steps), step.operation
        read = tuple(self._held[words.start : words.stop] for words in step.read)
        reach, fed_by = None, list[int]()
        if operation.effect in (Effect.LOAD, Effect.STORE):
            low, high = self._ranges[read[0][0]]
            reach = AddressRange(low, high + operation.lanes - 1, is_exact=low == high)
        if reach is None:
            ranges = [self._computed(step, read, lane) for lane in range(operation.lanes)]
        elif operation.effect is Effect.STORE:
            ranges = []
            self._accesses.store(number, reach)
        else:
            lanes = (reach._replace(low=low + x, high=high + x) for x in range(operation.lanes))
            ranges = [self._loaded(each, fed_by) for each in lanes]
        made = range(len(self.makers), len(self.makers) + len(ranges))
        self.addresses += step.written
        self.makers += [number] * len(ranges)
        self._ranges += ranges
        self.steps.append(Traced(step, made, read, reach, fed_by))
        return self.steps[-1]

    def _computed(self, step: Step, read: Sequence[list[int]], lane: int) -> Range:
        words = [self._ranges[values[lane % len(values)]] for values in read]
        words += (Range(literal, literal) for literal in step.literals)
        match step.operation.effect:
            case Effect.CONSTANT | Effect.BROADCAST:
                return words[0]
            case Effect.ADD_IMMEDIATE:
                return _binary("+", *words)
            case Effect.MULTIPLY_ADD:
                return _binary("+", _binary("*", *words[:2]), words[2])
            case Effect.SELECT:
                condition, when_true, when_false = words
                if condition.low or not condition.high:
                    return when_true if condition.low else when_false
                return hull((when_true, when_false))
        return _binary(step.operation.name, *words)

    def _loaded(self, reach: AddressRange, fed_by: list[int]) -> Range:
        is_replaced = reach.is_exact and self._accesses.is_overwritten(reach.low)
        ranges = [] if is_replaced else [declared(self._regions, reach.low, reach.high)]
        for number, address in self._accesses.stores_in(reach):
            store = self.steps[number]
            assert store.reach
            words = store.read[1] if address is None else [store.read[1][address - store.reach.low]]
            ranges += (self._ranges[word] for word in words)
            fed_by.append(number)
        self._conflicts += len(ranges)
        if self._conflicts > _MOST_CONFLICTS:
            raise NotLiftableError("has too many loads and stores that cannot be told apart")
        return hull(ranges)
