"""Gives each group of items the version of the kernel that it is to run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from backend.tasks.vliw.compiler.ir import Kernel, Lanes, Node, classify
from backend.tasks.vliw.compiler.lookups.balance import balance
from backend.tasks.vliw.compiler.lookups.room import place_tables
from backend.tasks.vliw.compiler.lookups.serve import serve
from backend.tasks.vliw.compiler.lookups.sums import BitSum, Lookup, bit_sums, find_lookups
from backend.tasks.vliw.compiler.lookups.ways import Method, Way, Work, ways_for
from backend.tasks.vliw.compiler.plan import Plan
from verification.tasks.vliw.isa import VLEN

_GOLDEN_RATIO = 0.618034
# It bounds the solver's time. Those beyond it stay gathers.
_MOST_LOOKUPS = 250


def choose_lookups(kernel: Kernel, plan: Plan) -> list[Kernel]:
    groups, sums = kernel.items // VLEN, bit_sums(kernel)
    lookups = find_lookups(kernel, sums)[:_MOST_LOOKUPS]
    if not (groups and lookups):
        return [kernel]
    options = {
        lookup: list(ways_for(lookup, following, plan))
        for lookup, following in zip_longest(lookups, lookups[1:])
    }
    served = {node for each in lookups for node in (each.node, _load_of(each))}
    other_work, chain = _other_work(kernel, sums, served), _longest_chain(kernel)
    while True:
        shares = balance(options, other_work, chain, groups, plan)
        wanted = dict.fromkeys(way.table for ways in shares.values() for way in ways if way.table)
        gathered = (x for x, ways in shares.items() if any(y.method is Method.GATHER for y in ways))
        tables = place_tables(kernel, wanted, served, [lookup.reach for lookup in gathered])
        homeless = next((each for each in wanted if each not in tables), None)
        if homeless is None:
            break
        options = {x: [way for way in ways if way.table != homeless] for x, ways in options.items()}

    choices = _deal(shares, groups)
    versions = {
        ways: serve(kernel, sums, dict(zip(lookups, ways, strict=True)), tables)
        for ways in set(choices)
    }
    return [versions[ways] for ways in choices]


def _load_of(lookup: Lookup) -> Node:
    return next(node for node in (lookup.node, *lookup.node.args) if node.op == "load")


def _other_work(kernel: Kernel, sums: Mapping[Node, BitSum], served: set[Node]) -> Work:
    lanes, counts = classify(kernel), Counter[str]()
    for node in kernel.body:
        is_rebuilt = node in served or (node in sums and node not in sums[node].weights)
        if lanes[node] is Lanes.VARYING and not is_rebuilt and node.op != "store":
            is_gather = node.op == "load" and lanes[node.args[0]] is Lanes.VARYING
            counts[{"load": "load", "select": "flow"}.get(node.op, "arithmetic")] += (
                VLEN if is_gather else 1
            )
    return Work(**counts)


def _longest_chain(kernel: Kernel) -> int:
    depths: dict[Node, int] = {}
    for node in kernel.body:
        depths[node] = 1 + max((depths[arg] for arg in node.args), default=0)
    return max(depths.values())


def _deal(shares: Mapping[Lookup, Mapping[Way, int]], groups: int) -> Sequence[tuple[Way, ...]]:
    """Each way's groups are spread over the batch, so that the mix is even throughout the run."""
    spread = sorted(range(groups), key=lambda group: group * _GOLDEN_RATIO % 1)
    hands: list[list[Way]] = [[] for _ in range(groups)]
    for ways in shares.values():
        deck = (way for way, count in ways.items() for _ in range(count))
        for hand in (hands[group] for group in spread):
            is_paired = hand and hand[-1].method is Method.PAIR
            hand.append(Way(Method.PAIRED) if is_paired else next(deck))
    return [tuple(hand) for hand in hands]
