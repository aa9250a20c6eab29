"""Gives a plan the rewrites that leave its busiest engine less to do."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from backend.tasks.vliw.compiler.ir import Kernel
from backend.tasks.vliw.compiler.patterns import operations_in, spell
from backend.tasks.vliw.compiler.pipeline import optimize, select_operations
from backend.tasks.vliw.compiler.plan import LONGEST_RULE, MOST_REWRITES, Plan, Rewrite
from backend.tasks.vliw.compiler.proofs import doubt_about
from backend.tasks.vliw.compiler.rules import Rule
from backend.tasks.vliw.compiler.superoptimizer.synthesis import replacements
from backend.tasks.vliw.compiler.superoptimizer.windows import Window, windows_of
from verification.tasks.vliw.isa import SLOT_LIMITS, VLEN

# Limits on work, not on time, so that a kernel always gets the same rewrites.
_MOST_WINDOWS = 200
_PERCENTS = (100, 75, 50, 25)
# Of two kernels that end together, the one with less work leaves the scheduler more room.
_TIE_BREAK, _LEAST_GAIN = 0.02, 0.003


class Superoptimized(NamedTuple):
    plan: Plan
    windows: int
    """How many distinct ones were searched."""
    proved: int
    """How many rules were proved, whether or not they paid."""


def superoptimize(kernel: Kernel, plan: Plan) -> Superoptimized:
    """Each rewrite that is taken may bring new windows, so it starts again after each."""
    searched, proved, lowest = set[Window](), set[Rule](), _engine_cycles(kernel, plan)
    while len(searched) < _MOST_WINDOWS and len(plan.rewrites) < MOST_REWRITES:
        windows = windows_of(optimize(kernel, plan))
        for window in _most_promising(windows, searched):
            searched.add(window)
            rules = list(_rules_for(window))
            proved.update(rules)
            tried = ((_engine_cycles(kernel, x), x) for rule in rules for x in _plans(plan, rule))
            cycles, better = min(tried, key=lambda each: each[0], default=(lowest, plan))
            if cycles < lowest * (1 - _LEAST_GAIN):
                lowest, plan = cycles, better
                searched.remove(
                    window
                )  # If it is left in some places, another rule may suit those.
                break
        else:
            break
    return Superoptimized(plan, len(searched), len(proved))


def _most_promising(windows: Counter[Window], searched: set[Window]) -> list[Window]:
    """Those that occur most, and of those the shortest, whose rules match in the most places."""
    new = (each for each in windows if each not in searched)
    ranked = sorted(new, key=lambda each: (-windows[each], len(operations_in(each.pattern))))
    return ranked[: _MOST_WINDOWS - len(searched)]


def _rules_for(window: Window) -> Iterator[Rule]:
    for replacement in replacements(window):
        rule = Rule(f"{spell(window.pattern)} -> {spell(replacement)}")
        if len(rule.text) <= LONGEST_RULE and not doubt_about(rule):
            yield rule


def _plans(plan: Plan, rule: Rule) -> Iterator[Plan]:
    before, after = ([op for op, _ in operations_in(side)].count("select") for side in rule.sides)
    for percent in _PERCENTS if before != after else _PERCENTS[:1]:
        rewrites = (*plan.rewrites, Rewrite(rule=rule.text, percent=percent))
        yield plan.model_copy(update={"rewrites": rewrites})


def _engine_cycles(kernel: Kernel, plan: Plan) -> float:
    """After all passes and the choice of lookups, so that what a rewrite spoils counts too."""
    slots = Counter[str]()
    for op in select_operations(optimize(kernel, plan), plan):
        slots[op.engine] += op.slots
    cycles = {engine: count / SLOT_LIMITS[engine] for engine, count in slots.items()}
    if plan.offload:
        lanes = slots["valu"] * VLEN + slots["alu"]
        cycles["valu"] = lanes / (SLOT_LIMITS["valu"] * VLEN + SLOT_LIMITS["alu"])
    return max(cycles.values(), default=0) + _TIE_BREAK * sum(cycles.values())
