"""Decides how many groups serve each lookup in each way, so that the busiest engine ends first.

It is an integer program. Its costs are estimates: they steer the choice, and never its correctness.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import dok_array

from backend.tasks.vliw.compiler.lookups.sums import Lookup
from backend.tasks.vliw.compiler.lookups.ways import Method, Way, Work
from backend.tasks.vliw.compiler.plan import Plan
from verification.tasks.vliw.isa import SCRATCH_SIZE, SLOT_LIMITS, VLEN

Terms = Mapping[Hashable, float]

_CYCLES = "cycles"
# The rest of scratch is for the groups in flight.
_SHARED_SCRATCH = SCRATCH_SIZE // 3
# Of two choices that end together, the one with less work leaves the scheduler more room.
_TIE_BREAK = 0.02
# Limits on work, not on time, so that a plan always gives the same program.
_CLOSE_ENOUGH, _MOST_NODES = 0.002, 20


def balance(
    options: Mapping[Lookup, Sequence[Way]], other_work: Work, chain: int, groups: int, plan: Plan
) -> dict[Lookup, dict[Way, int]]:
    """`other_work` is what a group does besides its lookups. No balance shortens its `chain`."""
    problem = _Problem()
    costs: dict[Hashable, Work] = {}
    paired: dict[Hashable, float] = {}
    for lookup, ways in options.items():
        counts = {
            way: problem.variable((lookup, number), groups) for number, way in enumerate(ways)
        }
        problem.require({**dict.fromkeys(counts.values(), 1), **paired}, groups, groups)
        paired = {count: 1 for way, count in counts.items() if way.method is Method.PAIR}
        for way, count in counts.items():
            costs[count] = way.each_group(lookup)
            for key, work in way.set_up(lookup):
                costs[problem.variable(key, 1)] = work
                problem.require({key: groups, count: -1}, 0)
        addressed = {count: -1.0 for way, count in counts.items() if way.has_address}
        for bit in lookup.bits[1:]:
            costs[problem.variable(bit, groups, whole=False)] = Work(arithmetic=1)
            problem.require({bit: 1, **addressed}, 0)

    capacities = (
        SLOT_LIMITS["valu"] + plan.offload * SLOT_LIMITS["alu"] / VLEN,
        SLOT_LIMITS["load"] * (1 - plan.load_reserve / 100),
        SLOT_LIMITS["flow"] * (1 - plan.flow_reserve / 100),
    )
    objective: dict[Hashable, float] = defaultdict(float)
    objective[problem.variable(_CYCLES, np.inf, whole=False)] = 1
    problem.require({_CYCLES: 1}, chain)
    for engine, capacity in enumerate(capacities):
        used = {key: -work[engine] for key, work in costs.items()}
        problem.require({_CYCLES: capacity, **used}, other_work[engine] * groups)
        for key, amount in used.items():
            objective[key] -= _TIE_BREAK * amount / capacity
    problem.require({key: work.scratch for key, work in costs.items()}, 0, _SHARED_SCRATCH)

    found = problem.minimize(objective)
    if found is None:
        return {lookup: {Way(Method.GATHER): groups} for lookup in options}
    return {
        lookup: {way: n for number, way in enumerate(ways) if (n := round(found[lookup, number]))}
        for lookup, ways in options.items()
    }


class _Problem:
    """Names for the columns of SciPy's matrices."""

    def __init__(self) -> None:
        self._variables: dict[Hashable, tuple[float, bool]] = {}
        self._rows: list[tuple[Terms, float, float]] = []

    def variable(self, name: Hashable, most: float, *, whole: bool = True) -> Hashable:
        self._variables[name] = most, whole
        return name

    def require(self, terms: Terms, least: float, most: float = np.inf) -> None:
        self._rows.append((terms, least, most))

    def minimize(self, objective: Terms) -> dict[Hashable, float] | None:
        columns = {name: column for column, name in enumerate(self._variables)}
        matrix = dok_array((len(self._rows), len(columns)))
        for row, (terms, _, _) in enumerate(self._rows):
            for name, factor in terms.items():
                matrix[row, columns[name]] = factor
        _, least, most = zip(*self._rows, strict=True)
        largest, whole = zip(*self._variables.values(), strict=True)
        result = milp(
            [objective.get(name, 0) for name in columns],
            integrality=np.array(whole, int),
            bounds=Bounds(0, largest),
            constraints=LinearConstraint(matrix.tocsr(), least, most),
            options={"mip_rel_gap": _CLOSE_ENOUGH, "node_limit": _MOST_NODES},
        )
        return None if result.x is None else dict(zip(columns, result.x, strict=True))
