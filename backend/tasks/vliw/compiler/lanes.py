"""How each node's word differs from one item to the next."""

from collections.abc import Mapping
from enum import Enum, auto

from backend.tasks.vliw.compiler.ir import Kernel, Node


class Lanes(Enum):
    UNIFORM = auto()
    """The same for all items, so it is computed once."""
    CONSECUTIVE = auto()
    """One more for each item, so as an address it needs no gather."""
    VARYING = auto()


def classify(kernel: Kernel) -> dict[Node, Lanes]:
    lanes: dict[Node, Lanes] = {}
    for node in kernel.body:
        lanes[node] = lanes_of(node, lanes)
    return lanes


def lanes_of(node: Node, known: Mapping[Node, Lanes]) -> Lanes:
    match node.op, *(known[arg] for arg in node.args):
        case (
            ("item",)
            | ("+" | "-", Lanes.CONSECUTIVE, Lanes.UNIFORM)
            | ("+", Lanes.UNIFORM, Lanes.CONSECUTIVE)
        ):
            return Lanes.CONSECUTIVE
        case _, *args if all(arg is Lanes.UNIFORM for arg in args):
            return Lanes.UNIFORM
    return Lanes.VARYING
