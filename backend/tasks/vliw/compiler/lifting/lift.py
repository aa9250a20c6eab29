"""Renames scratch. Words that are read as one vector keep adjacent addresses; others can move."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import networkx as nx
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from backend.tasks.vliw.compiler.ir import Region
from backend.tasks.vliw.compiler.lifting.memory import Accesses
from backend.tasks.vliw.compiler.lifting.steps import NotLiftableError, Step, bundles_of_steps
from backend.tasks.vliw.compiler.lifting.values import NOBODY, Traced, Values
from backend.tasks.vliw.compiler.packing.schedules import Dataflow, Place, Task
from backend.tasks.vliw.compiler.packing.search import pack
from backend.tasks.vliw.compiler.plan import Plan
from verification.tasks.vliw.isa import Program

Waits = dict[int, set[int]]


def improve(program: Program, regions: Sequence[Region], plan: Plan) -> Program:
    """Raises `NotLiftableError` for one with jumps, among others."""
    bundles = bundles_of_steps(program)
    packed = pack(lift(bundles, regions), plan)
    return packed if packed is not None and len(packed) < len(bundles) else program


def lift(bundles: Sequence[Sequence[Step]], regions: Sequence[Region]) -> Dataflow:
    values = Values(bundles, regions)
    live = {number: values.steps[number] for number in values.live_steps()}
    if not live:
        raise NotLiftableError("stores no result")
    places, widths = _places(values, list(live.values()))
    waits: Waits = {
        number: {values.makers[value] for operand in traced.read for value in operand} - {NOBODY}
        for number, traced in live.items()
    }
    _order_memory(live, waits)
    _order_overwrites(values, live, places, waits)

    position = {number: place for place, number in enumerate(_in_order(waits))}
    tasks = [
        Task(
            live[number].step.operation.engine,
            live[number].step.operation.name,
            tuple(places[operand[0]] for operand in _operands(live[number])),
            live[number].step.literals,
            tuple(position[earlier] for earlier in waits[number]),
        )
        for number in position
    ]
    zeroed = (place.block for value, place in places.items() if values.makers[value] == NOBODY)
    return Dataflow(tasks, widths, frozenset(zeroed))


def _operands(traced: Traced) -> Iterator[Sequence[int]]:
    return filter(None, (traced.made, *traced.read))


def _places(values: Values, live: Sequence[Traced]) -> tuple[dict[int, Place], list[int]]:
    links = [(each[0], value) for traced in live for each in _operands(traced) for value in each]
    used, ends = np.unique(links, return_inverse=True)
    graph = coo_array((np.ones(len(links)), tuple(ends.T)), shape=(len(used), len(used)))
    count, blocks = connected_components(graph, directed=False)
    addresses = np.array(values.addresses)[used]
    bases, widths = np.full(count, addresses.max()), np.zeros(count, int)
    np.minimum.at(bases, blocks, addresses)
    offsets = addresses - bases[blocks]
    np.maximum.at(widths, blocks, offsets + 1)
    places = map(Place, blocks.tolist(), offsets.tolist())
    return dict(zip(used.tolist(), places, strict=True)), widths.tolist()


def _order_memory(live: dict[int, Traced], waits: Waits) -> None:
    accesses = Accesses()
    for number, traced in live.items():
        if traced.reach:
            waits[number].update(store for store, _ in accesses.stores_in(traced.reach))
            if traced.made:
                accesses.load(number, traced.reach)
            else:
                waits[number].update(accesses.loads_in(traced.reach))
                accesses.store(number, traced.reach)


def _order_overwrites(
    values: Values, live: dict[int, Traced], places: dict[int, Place], waits: Waits
) -> None:
    """Where a vector is changed in part, two values still share a place."""
    readers, sharers = defaultdict(list), defaultdict(list)
    for number, traced in live.items():
        for value in (value for operand in traced.read for value in operand):
            readers[value].append(number)
    for value, place in places.items():
        sharers[place].append(value)
    for old, new in (pair for each in sharers.values() for pair in pairwise(each)):
        writer = values.makers[new]
        waits[writer] |= {values.makers[old], *readers[old]} - {NOBODY, writer}


def _in_order(waits: Waits) -> Sequence[int]:
    """A slot may overwrite what a later slot of the same bundle reads."""
    if all(earlier < number for number, each in waits.items() for earlier in each):
        return list(waits)
    graph: nx.DiGraph[int] = nx.DiGraph((x, later) for later, each in waits.items() for x in each)
    graph.add_nodes_from(waits)
    try:
        return list(nx.lexicographical_topological_sort(graph))
    except nx.NetworkXUnfeasible:
        raise NotLiftableError("swaps words of a vector within one bundle") from None
