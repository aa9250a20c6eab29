"""Removes the work whose outcome range analysis already knows."""

from backend.tasks.vliw.compiler.ir import Kernel, Node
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
