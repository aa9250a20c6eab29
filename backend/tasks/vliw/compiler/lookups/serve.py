"""Rewrites a kernel so that each lookup is served in a given way."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from backend.tasks.vliw.compiler import rules
from backend.tasks.vliw.compiler.ir import Entry, Kernel, Node, Table
from backend.tasks.vliw.compiler.lookups.room import Entries
from backend.tasks.vliw.compiler.lookups.sums import BitSum, Lookup
from backend.tasks.vliw.compiler.lookups.ways import RECORD_WORDS, Method, Way
from backend.tasks.vliw.compiler.passes.matching import RuleRewriter
from verification.tasks.vliw.isa import WORD_MASK


def serve(
    kernel: Kernel,
    sums: Mapping[Node, BitSum],
    ways: Mapping[Lookup, Way],
    tables: Mapping[Entries, Table],
) -> Kernel:
    served = _Server(kernel, sums, ways, tables).rewrite()
    return replace(served, tables=tuple(tables.values()))


class _Server(RuleRewriter):
    def __init__(
        self,
        kernel: Kernel,
        sums: Mapping[Node, BitSum],
        ways: Mapping[Lookup, Way],
        tables: Mapping[Entries, Table],
    ) -> None:
        super().__init__(kernel)
        self._sums, self._ways, self._tables = sums, ways, tables
        self._lookups = {lookup.node: lookup for lookup in ways}
        self._parents = dict(zip(list(ways)[1:], ways, strict=False))
        self._new: dict[Node, Node] = {}
        self._records: dict[Lookup, Node] = {}
        self._carried: tuple[BitSum, Node] | None = None

    def visit(self, node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "store" and (stored := self._sums.get(node.args[1])) and stored.weights:
            args = args[0], self._sum(stored, selected_bits=1)
        lookup = self._lookups.get(node)
        new = self._serve(lookup) if lookup else super().visit(node, args)
        for used in (self._lookups[arg] for arg in node.args if arg in self._lookups):
            if self._ways[used].method is Method.GATHER:
                new = self.applied(rules.MASK_WHILE_WAITING, new)
            elif self._ways[used].method is Method.PAIRED:
                # Fields are not side by side. An xor brings them together as well as a copy would.
                new = self.applied(rules.MIX_BEFORE_SELECTING, new)
        self._new[node] = new
        return new

    def _serve(self, lookup: Lookup) -> Node:
        way = self._ways[lookup]
        match way.method:
            case Method.GATHER:
                address = self._sum(lookup.address, way.selected_bits)
                return self._masked(self.make("load", address, region=lookup.region), lookup.mask)
            case Method.COPY:
                address = self._table_address(lookup, way, stride=1)
                return self.make("load", address, region=self._tables[way.table].region)
            case Method.PAIR:
                self._records[lookup] = self._table_address(lookup, way, RECORD_WORDS)
                return self._field(lookup, 0)
            case Method.PAIRED:
                children = [self._field(self._parents[lookup], place) for place in (1, 2)]
                return self._choose(lookup.bits[-1:], children)
        words = [self._word(entry) for entry in lookup.entries]
        return self._choose(lookup.bits, words, multiplying=way.method is Method.MULTIPLY)

    def _choose(
        self, bits: Sequence[Node], words: Sequence[Node], *, multiplying: bool = False
    ) -> Node:
        """The oldest bit is used first, so only one select has to wait for the newest."""
        for depth, bit in enumerate(bits):
            half = len(words) // 2
            pairs = zip(words[half:], words[:half], strict=True)
            words = [self.make("select", self._new[bit], *pair) for pair in pairs]
            if multiplying and not depth:
                words = [self.applied(rules.SELECT_BY_MULTIPLYING, each) for each in words]
        return words[0]

    def _word(self, entry: Entry) -> Node:
        load = self.make("load", self.const(entry.address), region=entry.region)
        return self._masked(load, entry.mask)

    def _masked(self, word: Node, mask: int) -> Node:
        return self.make("^", word, self.const(mask)) if mask else word

    def _field(self, lookup: Lookup, place: int) -> Node:
        region = self._tables[self._ways[lookup].table].region
        return self.make("field", self._records[lookup], self.const(place), region=region)

    def _table_address(self, lookup: Lookup, way: Way, stride: int) -> Node:
        weights = {bit: stride << age for age, bit in enumerate(reversed(lookup.bits))}
        start = self._tables[way.table].region.start
        in_order = {bit: weights[bit] for bit in lookup.bits}
        return self._sum(BitSum(start, in_order), way.selected_bits)

    def _sum(self, wanted: BitSum, selected_bits: int) -> Node:
        """It builds on the last sum where it can, at one operation for each new bit."""
        scale = self._scale_of_carried(wanted)
        rest = wanted.plus(self._carried[0].times(-scale)) if self._carried and scale else wanted
        bits = list(rest.weights)
        constants = [rest.offset]
        for bit in bits[:selected_bits]:
            constants = [each + step for each in constants for step in (0, rest.weights[bit])]
        total = self._choose(bits[:selected_bits], list(map(self.const, constants)))
        terms = [(self._new[bit], rest.weights[bit]) for bit in bits[selected_bits:]]
        if self._carried and scale:
            terms.insert(0, (self._carried[1], scale))  # It is ready before any new bit.
        for word, factor in terms:
            total = self._add_scaled(total, word, factor)
        self._carried = wanted, total
        return total

    def _scale_of_carried(self, wanted: BitSum) -> int:
        """The factor by which the last address holds some of `wanted`'s terms, or 0."""
        weights = self._carried[0].weights if self._carried else {}
        for bit, weight in weights.items():
            if weight % 2 and bit in wanted.weights:  # An odd number has an inverse modulo 2^32.
                scale = wanted.weights[bit] * pow(weight, -1, WORD_MASK + 1) & WORD_MASK
                agree = (wanted.weights.get(x) == y * scale & WORD_MASK for x, y in weights.items())
                return scale if all(agree) else 0
        return 0

    def _add_scaled(self, total: Node, word: Node, factor: int) -> Node:
        if factor in (1, WORD_MASK):
            return self.make("+" if factor == 1 else "-", total, word)
        return self.make("multiply_add", word, self.const(factor), total)
