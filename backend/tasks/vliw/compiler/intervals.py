"""Range analysis: for each node, an interval that holds its word for every item and input."""

from collections.abc import Sequence

from backend.tasks.vliw.compiler.ir import ANY_WORD, Node, Range, Region
from verification.tasks.vliw.isa import WORD_MASK, arithmetic

_BOOLEAN = Range(0, 1)


class Intervals:
    """Nodes are added in program order."""

    def __init__(self, items: int) -> None:
        self._items = items
        self._ranges: dict[Node, Range] = {}
        self._stored: dict[str, Range] = {}

    def __getitem__(self, node: Node) -> Range:
        return self._ranges[node]

    def add(self, node: Node) -> None:
        args = [self._ranges[arg] for arg in node.args]
        if node.constant is not None:
            found = Range(node.constant, node.constant)
        elif node.op == "item":
            found = Range(0, self._items - 1)
        elif node.region and node.op == "store":
            found = self._stored[node.region.name] = args[1]
        elif node.region:
            found = self._loaded(node.region, args[0])
        elif node.op == "select":
            found = hull(args[1:])
        elif node.op == "multiply_add":
            found = binary_range("+", binary_range("*", args[0], args[1]), args[2])
        else:
            found = binary_range(node.op, *args)
        self._ranges[node] = found

    def _loaded(self, region: Region, addresses: Range) -> Range:
        if region.name in self._stored:
            return self._stored[region.name]
        if region.contents is None:
            return region.bounds
        low, high = within(region, addresses)
        words = region.contents[low - region.start : high - region.start + 1]
        return Range(min(words), max(words))


def hull(ranges: Sequence[Range]) -> Range:
    return Range(min(each.low for each in ranges), max(each.high for each in ranges))


def within(region: Region, addresses: Range) -> Range:
    """The addresses that a load can really have, given that it stays inside its region."""
    return Range(
        max(addresses.low, region.start), min(addresses.high, region.start + region.length - 1)
    )


def binary_range(op: str, x: Range, y: Range) -> Range:
    if op in ("//", "cdiv", "%") and y.low == 0:
        return ANY_WORD
    if x.low == x.high and y.low == y.high:
        word = arithmetic(op, x.low, y.low)
        return Range(word, word)
    match op:
        case "+":
            return _wrapped(x.low + y.low, x.high + y.high)
        case "-":
            return _wrapped(x.low - y.high, x.high - y.low)
        case "*" if y.low > WORD_MASK // 2:  # As a negative number, it is a small one.
            return _wrapped(x.high * (y.low - WORD_MASK - 1), x.low * (y.high - WORD_MASK - 1))
        case "*":
            return _wrapped(x.low * y.low, x.high * y.high)
        case "<<":
            return _wrapped(x.low << min(y.low, 32), x.high << min(y.high, 32))
        case "//" | "cdiv" | ">>":
            return Range(arithmetic(op, x.low, y.high), arithmetic(op, x.high, y.low))
        case "%":
            return x if x.high < y.low else Range(0, min(x.high, y.high - 1))
        case "&" if _keeps_whole(y, x):
            return x
        case "&" if _keeps_whole(x, y):
            return y
        case "&":
            return Range(0, min(x.high, y.high))
        case "|" | "^":
            return Range(0, (1 << max(x.high, y.high).bit_length()) - 1)
        case "<":
            return Range(int(x.high < y.low), int(x.low < y.high))
    return Range(0, 0) if x.high < y.low or y.high < x.low else _BOOLEAN


def _keeps_whole(mask: Range, words: Range) -> bool:
    return mask.low == mask.high >= words.high and not mask.low & (mask.low + 1)


def _wrapped(low: int, high: int) -> Range:
    """Wrapping keeps an interval whole only if both ends wrap equally often."""
    return Range(low & WORD_MASK, high & WORD_MASK) if low >> 32 == high >> 32 else ANY_WORD
