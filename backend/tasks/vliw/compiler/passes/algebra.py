"""Moves constants through xor. Each is tried by itself, and stays moved only if that pays."""

from collections import Counter
from collections.abc import Callable

from backend.tasks.vliw.compiler.ir import Kernel, Lanes, Node, classify
from backend.tasks.vliw.compiler.passes.matching import RuleRewriter
from backend.tasks.vliw.compiler.rules import MOVES

# Each try rewrites the whole kernel, so only the most used constants get one.
_MOST_CONSTANTS = 8


def move_constants(
    kernel: Kernel, finish: Callable[[Kernel], Kernel], *, masks_are_free: bool
) -> Kernel:
    """The cost is taken after `finish`, the passes that follow."""
    uses = Counter(arg.constant for node in kernel.body if node.op == "^" for arg in node.args)
    del uses[None]
    lowest = _cost(finish(kernel), masks_are_free)
    for constant, _ in uses.most_common(_MOST_CONSTANTS):
        moved = _Mover(kernel, MOVES, constant).rewrite()
        if (cost := _cost(finish(moved), masks_are_free)) < lowest:
            kernel, lowest = moved, cost
    return kernel


def masked_gather(node: Node) -> tuple[Node, int] | None:
    """The load and the mask, if `node` is a read-only load xor a constant."""
    if node.op == "^":
        for load, mask in (node.args, node.args[::-1]):
            if load.region and not load.region.writable and mask.constant is not None:
                return load, mask.constant
    return None


def _cost(kernel: Kernel, masks_are_free: bool) -> tuple[int, int]:
    """The operations for each item, and then the longest chain of them."""
    lanes, depths = classify(kernel), dict[Node, int]()
    for node in kernel.body:
        if lanes[node] is not Lanes.UNIFORM and not (masks_are_free and masked_gather(node)):
            depths[node] = 1 + max((depths.get(arg, 0) for arg in node.args), default=0)
    return len(depths), max(depths.values(), default=0)


class _Mover(RuleRewriter):
    def visit(self, node: Node, args: tuple[Node, ...]) -> Node:
        return self.simplified(super().visit(node, args))
