"""The passes that use range analysis: they remove known work, and turn gathers into selects."""

from backend.tasks.vliw.compiler.intervals import within
from backend.tasks.vliw.compiler.ir import Kernel, Lanes, Node, Region, classify
from backend.tasks.vliw.compiler.passes.rewrite import Rewriter

_RIGHT_IDENTITY = {"+": 0, "-": 0, "^": 0, "|": 0, "<<": 0, ">>": 0, "*": 1, "//": 1, "cdiv": 1}
_COMMUTATIVE = {"+", "*", "^", "|", "&"}


def fold_by_ranges(kernel: Kernel) -> Kernel:
    return _Folder(kernel).rewrite()


class _Folder(Rewriter):
    def visit(self, node: Node, args: tuple[Node, ...]) -> Node:
        # An item's own address keeps its form even in a batch of one.
        if node.op in ("store", "item") or any(arg.op == "item" for arg in args):
            return super().visit(node, args)
        if unchanged := self._argument_passed_through(node.op, args):
            return unchanged
        new = super().visit(node, args)
        low, high = self.ranges[new]
        return self.const(low) if low == high else new

    def _argument_passed_through(self, op: str, args: tuple[Node, ...]) -> Node | None:
        if op == "select":
            condition = self.ranges[args[0]]
            if condition.low > 0 or args[1] is args[2]:
                return args[1]
            return args[2] if condition.high == 0 else None
        if len(args) != 2:
            return None
        for word, other in (args, args[::-1]) if op in _COMMUTATIVE else (args,):
            if other.constant is not None and self._leaves_alone(op, word, other.constant):
                return word
        return None

    def _leaves_alone(self, op: str, word: Node, constant: int) -> bool:
        largest = self.ranges[word].high
        if op == "&":
            return ((1 << largest.bit_length()) - 1) & ~constant == 0
        if op == "%":
            return largest < constant
        return _RIGHT_IDENTITY.get(op) == constant


def gathers_to_selects(kernel: Kernel, span: int) -> Kernel:
    """A gather takes eight of the scarce load slots, and a select takes one flow slot."""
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
