"""Keeps values in scratch: a load takes what was last stored, and only results are stored."""

from collections.abc import Iterable

from backend.tasks.vliw.compiler.ir import Kernel, Node
from backend.tasks.vliw.compiler.passes.rewrite import Rewriter


def keep_in_scratch(kernel: Kernel) -> Kernel:
    return _Forwarder(kernel).rewrite()


class _Forwarder(Rewriter):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        # By region: an item only touches its own element of a writable one.
        self._held: dict[str, Node] = {}
        self._last_result: dict[str, Node] = {}

    def visit(self, node: Node, args: tuple[Node, ...]) -> Node:
        region = node.region
        if region is None or not region.writable:
            return super().visit(node, args)
        if node.op == "load":
            if region.name not in self._held:
                self._held[region.name] = super().visit(node, args)
            return self._held[region.name]
        store = super().visit(node, args)
        self._held[region.name] = args[1]
        if region.is_result:
            self._last_result[region.name] = store
        return store

    def kept_stores(self) -> Iterable[Node]:
        return self._last_result.values()
