"""What all passes share: rebuilding a kernel node by node, without repeats or dead work."""

from collections.abc import Iterable
from dataclasses import replace

from backend.tasks.vliw.compiler.intervals import Intervals
from backend.tasks.vliw.compiler.ir import Kernel, Node, Region
from verification.tasks.vliw.isa import WORD_MASK


class Rewriter:
    """A pass overrides `visit`. `ranges` describes the nodes of the new kernel."""

    def __init__(self, kernel: Kernel) -> None:
        self.ranges = Intervals(kernel.items)
        self._kernel = kernel
        self._body: list[Node] = []
        self._known: dict[object, Node] = {}

    def visit(self, node: Node, args: tuple[Node, ...]) -> Node:
        """The replacement for `node`, whose arguments have become `args`."""
        return self.make(node.op, *args, constant=node.constant, region=node.region)

    def rewrite(self) -> Kernel:
        replaced: dict[Node, Node] = {}
        for node in self._kernel.body:
            replaced[node] = self.visit(node, tuple(replaced[arg] for arg in node.args))
        live = set(self.kept_stores())
        for node in reversed(self._body):
            if node in live:
                live.update(node.args)
        return replace(self._kernel, body=tuple(node for node in self._body if node in live))

    def kept_stores(self) -> Iterable[Node]:
        return [node for node in self._body if node.op == "store"]

    def make(
        self, op: str, *args: Node, constant: int | None = None, region: Region | None = None
    ) -> Node:
        key = op, args, constant, region and region.name
        if key in self._known:
            return self._known[key]
        node = Node(op, args, constant, region)
        if not (region and region.writable):
            self._known[key] = node
        self._body.append(node)
        self.ranges.add(node)
        return node

    def const(self, number: int) -> Node:
        return self.make("const", constant=number & WORD_MASK)
