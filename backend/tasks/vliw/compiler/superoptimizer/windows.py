"""The small pieces of a kernel that the superoptimizer looks at, one at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from backend.tasks.vliw.compiler.intervals import Intervals
from backend.tasks.vliw.compiler.ir import Kernel, Lanes, Node, classify
from backend.tasks.vliw.compiler.patterns import (
    FUNCTIONS,
    OPERATORS,
    Operation,
    Pattern,
    operations_in,
)

_MOST_OPERATIONS, _MOST_INPUTS = 7, 2
# A window may pass through this many inputs on its way to fewer.
_WIDEST = 4
_KNOWN = {*OPERATORS.values(), *FUNCTIONS} - {"%"}


class Window(NamedTuple):
    """Its inputs are x and y, or b for one that is 0 or 1."""

    pattern: Operation
    kept: frozenset[Pattern]
    """The operations in it that other work needs too. Using them again is free."""


def windows_of(kernel: Kernel) -> Counter[Window]:
    """How often each occurs. The kernel is unrolled, so they reach across its rounds."""
    lanes, ranges, users = classify(kernel), Intervals(kernel.items), dict[Node, set[Node]]()
    for node in kernel.body:
        ranges.add(node)
        for arg in node.args:
            users.setdefault(arg, set()).add(node)
    usable = [x for x in kernel.body if x.op in _KNOWN and lanes[x] is Lanes.VARYING]
    places = {node: place for place, node in enumerate(usable)}
    windows = (
        _window(cone, users, ranges)
        for root in usable
        for cone in _cones(root, places)
        if len(_inputs_of(cone)) <= _MOST_INPUTS
    )
    return Counter(each for each in windows if len(operations_in(each.pattern) - each.kept) > 1)


def _cones(root: Node, places: Mapping[Node, int]) -> Iterator[tuple[Node, ...]]:
    """The root with some of the operations that lead to it, in program order."""
    cones: list[tuple[Node, ...]] = [(root,)]
    for _ in range(_MOST_OPERATIONS - 1):
        grown = (
            tuple(sorted((*cone, each), key=places.__getitem__))
            for cone in cones
            for each in _inputs_of(cone)
            if each in places
        )
        cones = [cone for cone in dict.fromkeys(grown) if len(_inputs_of(cone)) <= _WIDEST]
        yield from cones


def _inputs_of(cone: Sequence[Node]) -> list[Node]:
    args = (arg for node in cone for arg in node.args)
    return list(dict.fromkeys(arg for arg in args if arg.constant is None and arg not in cone))


def _window(cone: Sequence[Node], users: Mapping[Node, set[Node]], ranges: Intervals) -> Window:
    names: dict[Node, str] = {}
    for each in _inputs_of(cone):
        offered = "bxy" if ranges[each].high <= 1 else "xy"
        names[each] = next(name for name in offered if name not in names.values())
    made: dict[Node, Operation] = {}
    for node in cone:
        parts = (made.get(x) or names.get(x) or x.constant or 0 for x in node.args)
        made[node] = node.op, tuple(parts)
    freed = {cone[-1]}
    for node in reversed(cone[:-1]):
        if users[node] <= freed:
            freed.add(node)
    return Window(made[cone[-1]], frozenset(made[node] for node in cone if node not in freed))
