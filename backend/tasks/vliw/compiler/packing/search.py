"""Looks for a short schedule that fits scratch.

A backward pass makes every task as late as it can be, which tells the next forward pass what is
really urgent. That is iterated from several starts, and then from random bends of the best.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from backend.tasks.vliw.compiler.packing.core import Ints, Timing
from backend.tasks.vliw.compiler.packing.schedules import Dataflow, Priorities, Schedules, length_of
from backend.tasks.vliw.compiler.plan import Plan
from verification.tasks.vliw.isa import SCRATCH_SIZE, Program

# The scheduler only counts words. The allocator needs some more, and says if it was too few.
_ROOMS = (SCRATCH_SIZE - 48, SCRATCH_SIZE - 200, SCRATCH_SIZE - 500)
# The share of the run over which the results come. Little fills the tail; much saves scratch.
_SPREADS = (0.25, 0.1, 1.0, 0.05, 0.075, 0.125, 0.15, 0.5, 0.0)
_WINDOW, _WIDE_WINDOW, _NARROW_WINDOW = 1600, 12_800, 200
_ROUND_TRIPS = 2
_KNOTS, _BEND_CYCLES = 33, 2.0
_TAIL_CYCLES, _TOLERANCE = 12, 0.3
# Round trips times tasks. They bound the time that a plan can cost, whatever its size.
_START_BUDGET, _REFINING_BUDGET = 3_000_000, 100_000_000


class _Fitting(NamedTuple):
    cost: float
    timing: Timing
    addresses: Ints
    window: int
    room: int


def pack(dataflow: Dataflow, plan: Plan) -> Program | None:
    """None if no schedule was found that fits scratch."""
    if not dataflow.tasks:
        return None
    schedules = Schedules(dataflow, offload=plan.offload)
    for room in _ROOMS:
        if best := min(_from_each_start(schedules, room), key=lambda x: x.cost, default=None):
            best = _refined(schedules, best, plan)
            return schedules.program(best.timing, best.addresses)
    return None


def _starts(schedules: Schedules) -> Iterator[tuple[Priorities, int]]:
    as_written, cycles = np.arange(len(schedules), dtype=np.int32), schedules.least_cycles
    yield from ((as_written, window) for window in (_WINDOW, _NARROW_WINDOW, _WIDE_WINDOW))
    yield from ((schedules.staggered(share * cycles), _WINDOW) for share in _SPREADS)


def _from_each_start(schedules: Schedules, room: int) -> Iterator[_Fitting]:
    affordable = max(2, _START_BUDGET // (len(schedules) * (1 + _ROUND_TRIPS)))
    for _, (priorities, window) in zip(range(affordable), _starts(schedules), strict=False):
        for trip in range(1 + _ROUND_TRIPS):
            if trip:
                priorities = schedules.backward(priorities, window, room)
            timing = schedules.forward(priorities, window, room)
            priorities = timing.cycles + timing.lengths
            if (addresses := schedules.addresses(timing)) is not None:
                yield _Fitting(_cost(timing), timing, addresses, window, room)


def _refined(schedules: Schedules, start: _Fitting, plan: Plan) -> _Fitting:
    """Neighbours in the program mostly serve the same items, so a bend moves them as one."""
    random, count = np.random.default_rng(plan.seed), len(schedules)
    places, knots = np.arange(count), np.linspace(0, count, _KNOTS)
    best = current = start
    for _ in range(min(plan.refinements, _REFINING_BUDGET // count)):
        bend = np.interp(places, knots, random.normal(0, _BEND_CYCLES, _KNOTS))
        ends = current.timing.cycles + current.timing.lengths + bend + random.random(count)
        latest = schedules.backward(ends, start.window, start.room)
        timing = schedules.forward(latest, start.window, start.room)
        is_acceptable = (cost := _cost(timing)) <= current.cost + _TOLERANCE
        if is_acceptable and (addresses := schedules.addresses(timing)) is not None:
            current = current._replace(cost=cost, timing=timing, addresses=addresses)
            best = min(best, current, key=lambda each: each.cost)
    return best


def _cost(timing: Timing) -> float:
    """Cycles, and a fraction that grows with the work in the last few."""
    cycles = length_of(timing)
    lateness = np.maximum(timing.cycles - (cycles - _TAIL_CYCLES), 0).mean()
    return cycles + min(float(lateness), 0.99)
