"""Instruction selection: unrolls a kernel over its items, eight at a time if it is vectorized."""

from backend.compiler.ir import CompileError, Kernel, Node
from backend.compiler.lanes import Lanes, classify
from backend.compiler.ops import SHARED, Op
from verification.vliw.isa import VLEN

# Bounds the time and memory that a plan can cost.
MAX_OPERATIONS = 3_000_000


def lower(kernel: Kernel, *, vectorize: bool) -> list[Op]:
    """The operations in a valid order, one group of items after the other."""
    lowering = _Lowering(kernel)
    vectors = kernel.items // VLEN if vectorize else 0
    if len(kernel.body) * (kernel.items - (VLEN - 1) * vectors) > MAX_OPERATIONS:
        raise CompileError(f"it unrolls to more than {MAX_OPERATIONS:,} operations")
    for group in range(vectors):
        lowering.add_items(group * VLEN, VLEN, group)
    for item in range(vectors * VLEN, kernel.items):
        # What is left over from the vectors runs as scalars, side by side in a last group.
        lowering.add_items(item, 1, vectors if vectorize else item)
    return _without_unused(lowering.ops)


class _Lowering:
    def __init__(self, kernel: Kernel) -> None:
        self.ops: list[Op] = []
        self._body = kernel.body
        self._lanes = classify(kernel)
        self._uniform: dict[Node, Op] = {}
        self._broadcasts: dict[Op, Op] = {}
        self._iota: Op | None = None
        # For the items in hand. A consecutive node's operation gives its first lane only.
        self._local: dict[Node, Op] = {}
        self._last_access: dict[str, Op] = {}

    def add_items(self, first: int, width: int, group: int) -> None:
        self._local, self._last_access = {}, {}
        for node in self._body:
            lanes = self._lanes[node]
            if lanes is Lanes.UNIFORM:
                if node not in self._uniform:
                    self._uniform[node] = self._as_scalar(node, SHARED)
            elif node.op == "item":
                self._local[node] = self._add(Op("load", "const", (), 1, group, first))
            elif lanes is Lanes.CONSECUTIVE or width == 1:
                self._local[node] = self._as_scalar(node, group)
            else:
                self._local[node] = self._as_vector(node, group)
            if node.region and node.region.writable:
                access, earlier = self._local[node], self._last_access.get(node.region.name)
                access.after = (earlier,) if earlier else ()
                self._last_access[node.region.name] = access

    def _as_scalar(self, node: Node, group: int) -> Op:
        sources = tuple(map(self._operand, node.args))
        if node.constant is not None:
            return self._add(Op("load", "const", (), 1, group, node.constant))
        if node.op == "multiply_add":
            product = self._add(Op("alu", "*", sources[:2], 1, group))
            return self._add(Op("alu", "+", (product, sources[2]), 1, group))
        engine = {"load": "load", "store": "store", "select": "flow"}.get(node.op, "alu")
        return self._add(Op(engine, node.op, sources, int(node.op != "store"), group))

    def _as_vector(self, node: Node, group: int) -> Op:
        if node.op == "store":
            sources = self._operand(node.args[0]), self._vector(node.args[1], group)
            return self._add(Op("store", "vstore", sources, 0, group))
        if node.op == "load" and self._lanes[node.args[0]] is Lanes.CONSECUTIVE:
            return self._add(Op("load", "vload", (self._operand(node.args[0]),), VLEN, group))
        vectors = tuple(self._vector(arg, group) for arg in node.args)
        if node.op == "load":
            return self._add(Op("load", "gather", vectors, VLEN, group, slots=VLEN))
        if node.op == "select":
            return self._add(Op("flow", "vselect", vectors, VLEN, group))
        return self._add(Op("valu", node.op, vectors, VLEN, group))

    def _operand(self, node: Node) -> Op:
        return self._local.get(node) or self._uniform[node]

    def _vector(self, node: Node, group: int) -> Op:
        operand = self._operand(node)
        if operand.width == VLEN:
            return operand
        if operand not in self._broadcasts:
            vector = self._add(Op("valu", "vbroadcast", (operand,), VLEN, operand.group))
            if self._lanes[node] is Lanes.CONSECUTIVE:
                self._iota = self._iota or self._add(
                    Op("load", "iota", (), VLEN, SHARED, slots=VLEN)
                )
                vector = self._add(Op("valu", "+", (vector, self._iota), VLEN, group))
            self._broadcasts[operand] = vector
        return self._broadcasts[operand]

    def _add(self, op: Op) -> Op:
        self.ops.append(op)
        return op


def _without_unused(ops: list[Op]) -> list[Op]:
    used: set[Op] = set()
    for op in reversed(ops):
        if op.engine == "store" or op in used:
            used.update((op, *op.sources, *op.after))
    return [op for op in ops if op in used]
