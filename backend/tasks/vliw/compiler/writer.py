"""Lets a kernel be written as the plain algorithm, with Python's operators."""

from collections.abc import Callable
from dataclasses import dataclass

from backend.tasks.vliw.compiler.ir import CompileError, Kernel, Node, Region
from verification.tasks.vliw.isa import WORD_MASK


def _operator(op: str) -> Callable[["Word", "Word | int"], "Word"]:
    return lambda self, other: self.writer.apply(op, self, other)


@dataclass(frozen=True, eq=False)
class Word:
    writer: "KernelWriter"
    node: Node

    __add__ = _operator("+")
    __sub__ = _operator("-")
    __mul__ = _operator("*")
    __floordiv__ = _operator("//")
    __mod__ = _operator("%")
    __xor__ = _operator("^")
    __and__ = _operator("&")
    __or__ = _operator("|")
    __lshift__ = _operator("<<")
    __rshift__ = _operator(">>")
    __lt__ = _operator("<")
    equals = _operator("==")


class KernelWriter:
    """Records the work for one item. Nothing is simplified here: that is the passes' job."""

    def __init__(self, items: int) -> None:
        self._items = items
        self._body: list[Node] = []
        self._regions: dict[str, Region] = {}
        self._constants: dict[int, Word] = {}
        self.item = self._record(Node("item"))

    def apply(self, op: str, *operands: Word | int) -> Word:
        return self._record(Node(op, tuple(self._node(operand) for operand in operands)))

    def select(self, condition: Word, when_true: Word | int, when_false: Word | int) -> Word:
        return self.apply("select", condition, when_true, when_false)

    def load(self, region: Region, offset: Word | int) -> Word:
        """The caller promises that `offset` lies inside the region."""
        if region.writable and offset is not self.item:
            raise CompileError(
                f"{region.name} is written, so an item may only read its own element"
            )
        address = offset + region.start
        return self._record(Node("load", (self._node(address),), region=region))

    def store(self, region: Region, word: Word | int) -> None:
        """Write the item's own element."""
        if not region.writable:
            raise CompileError(f"{region.name} is not declared writable")
        address = self.item + region.start
        self._record(Node("store", (address.node, self._node(word)), region=region))

    def kernel(self) -> Kernel:
        return Kernel(self._items, tuple(self._body), tuple(self._regions.values()))

    def _node(self, operand: Word | int) -> Node:
        if isinstance(operand, Word):
            return operand.node
        word = operand & WORD_MASK
        if word not in self._constants:
            self._constants[word] = self._record(Node("const", constant=word))
        return self._constants[word].node

    def _record(self, node: Node) -> Word:
        self._body.append(node)
        if node.region:
            self._regions[node.region.name] = node.region
        return Word(self, node)
