"""Finds the words that are weighted sums of bits, and the loads that they steer."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from backend.tasks.vliw.compiler.intervals import Intervals
from backend.tasks.vliw.compiler.ir import Entry, Kernel, Lanes, Node, Region, classify
from backend.tasks.vliw.compiler.passes.algebra import masked_gather
from verification.tasks.vliw.isa import WORD_MASK

# A longer sum is no address. The limit keeps the analysis linear.
_MOST_BITS = 32


class BitSum(NamedTuple):
    offset: int
    weights: Mapping[Node, int]
    """Modulo 2^32, like the offset."""

    def times(self, factor: int) -> "BitSum":
        scaled = {bit: weight * factor for bit, weight in self.weights.items()}
        return _reduced(self.offset * factor, scaled)

    def plus(self, other: "BitSum") -> "BitSum":
        weights = dict(self.weights)
        for bit, weight in other.weights.items():
            weights[bit] = weights.get(bit, 0) + weight
        return _reduced(self.offset + other.offset, weights)


@dataclass(frozen=True, eq=False)
class Lookup:
    node: Node
    """The load, or its xor with the mask."""
    region: Region
    address: BitSum
    """Its bits are in program order."""
    mask: int

    @property
    def bits(self) -> list[Node]:
        return list(self.address.weights)

    @cached_property
    def entries(self) -> tuple[Entry, ...]:
        """What it gives for each setting of its bits, the oldest being the most significant."""
        addresses = [self.address.offset]
        for weight in self.address.weights.values():
            addresses = [each + step & WORD_MASK for each in addresses for step in (0, weight)]
        # Loads stay inside their region, so a setting that leads outside never occurs.
        inside = self.region.addresses
        return tuple(
            Entry(self.region, x if x in inside else inside[0], self.mask) for x in addresses
        )

    @property
    def reach(self) -> range:
        """The addresses that it may read."""
        steps = [(weight ^ 2**31) - 2**31 for weight in self.address.weights.values()]
        low = self.address.offset + sum(step for step in steps if step < 0)
        high = self.address.offset + sum(step for step in steps if step > 0)
        inside = self.region.addresses
        return range(low, high + 1) if low in inside and high in inside else inside


def bit_sums(kernel: Kernel) -> dict[Node, BitSum]:
    lanes, ranges, sums = classify(kernel), Intervals(kernel.items), dict[Node, BitSum]()
    places = {node: place for place, node in enumerate(kernel.body)}
    for node in kernel.body:
        ranges.add(node)
        found = _combined(node, sums)
        if found and len(found.weights) <= _MOST_BITS:
            in_order = sorted(found.weights, key=places.__getitem__)
            sums[node] = BitSum(found.offset, {bit: found.weights[bit] for bit in in_order})
        elif ranges[node].high <= 1 and lanes[node] is Lanes.VARYING and node.op != "store":
            sums[node] = BitSum(0, {node: 1})
    return sums


def find_lookups(kernel: Kernel, sums: Mapping[Node, BitSum]) -> list[Lookup]:
    users: dict[Node, list[Node]] = {node: [] for node in kernel.body}
    for node in kernel.body:
        for arg in node.args:
            users[arg].append(node)
    lookups = []
    for load in kernel.body:
        address = sums.get(load.args[0]) if load.op == "load" else None
        if load.region and not load.region.writable and address and address.weights:
            user, *others = users[load]
            masked = None if others or load in sums else masked_gather(user)
            node, mask = (user, masked[1]) if masked else (load, 0)
            lookups.append(Lookup(node, load.region, address, mask))
    places = {node: place for place, node in enumerate(kernel.body)}
    return sorted(lookups, key=lambda lookup: places[lookup.node])


def _combined(node: Node, sums: Mapping[Node, BitSum]) -> BitSum | None:
    if node.constant is not None:
        return BitSum(node.constant, {})
    if not all(arg in sums for arg in node.args):
        return None
    match node.op, *(sums[arg] for arg in node.args):
        case "+", BitSum() as x, BitSum() as y:
            return x.plus(y)
        case "-", BitSum() as x, BitSum() as y:
            return x.plus(y.times(-1))
        case "<<", BitSum() as x, BitSum() as y if not y.weights:
            return x.times(1 << min(y.offset, 32))
        case "*" | "multiply_add", BitSum() as x, BitSum() as y, *addend if not y.weights:
            return x.times(y.offset).plus(sums[node.args[2]] if addend else BitSum(0, {}))
        case "select", BitSum() as bit, BitSum() as x, BitSum() as y:
            if node.args[0] in bit.weights and not (x.weights or y.weights):
                return bit.times(x.offset - y.offset).plus(y)
    return None


def _reduced(offset: int, weights: Mapping[Node, int]) -> BitSum:
    kept = {bit: weight & WORD_MASK for bit, weight in weights.items() if weight & WORD_MASK}
    return BitSum(offset & WORD_MASK, kept)
