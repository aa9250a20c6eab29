"""Turns a gather over a few addresses into selects among words that are loaded once for all.

A gather takes eight of the machine's scarce load slots; a select takes one flow slot.
"""

from backend.tasks.vliw.compiler.intervals import within
from backend.tasks.vliw.compiler.ir import Kernel, Node, Region
from backend.tasks.vliw.compiler.lanes import Lanes, classify
from backend.tasks.vliw.compiler.passes.rewrite import Rewriter


def gathers_to_selects(kernel: Kernel, span: int) -> Kernel:
    return _Selector(kernel, span).rewrite()


class _Selector(Rewriter):
    def __init__(self, kernel: Kernel, span: int) -> None:
        super().__init__(kernel)
        self._span = span
        self._lanes = classify(kernel)

    def visit(self, node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "load" and node.region and self._lanes[node.args[0]] is Lanes.VARYING:
            low, high = within(node.region, self.ranges[args[0]])
            if high - low < self._span:
                offset = self.make("-", args[0], self.const(low))
                return self._choose(node.region, offset, range(low, high + 1))
        return super().visit(node, args)

    def _choose(self, region: Region, offset: Node, addresses: range) -> Node:
        """Split the addresses on the top bit of `offset` that tells them apart."""
        if len(addresses) == 1:
            return self.make("load", self.const(addresses[0]), region=region)
        bit = 1 << (len(addresses) - 1).bit_length() - 1
        lower = self._choose(region, offset, addresses[:bit])
        upper = self._choose(region, offset, addresses[bit:])
        return self.make("select", self.make("&", offset, self.const(bit)), upper, lower)
