"""Instruction selection: unrolls a kernel over its items, eight at a time if it is vectorized."""

from collections.abc import Sequence

from backend.tasks.vliw.compiler.ir import CompileError, Kernel, Lanes, Node, classify
from backend.tasks.vliw.compiler.ops import SHARED, Op, Pick, picking
from backend.tasks.vliw.compiler.shared import SharedWork
from verification.tasks.vliw.isa import BINARY_EFFECTS, VLEN

# Bounds the time and memory that a plan can cost.
MAX_OPERATIONS = 3_000_000


def lower(kernel: Kernel, *, vectorize: bool) -> list[Op]:
    """The operations in a valid order, one group of items after the other."""
    return lower_versions([kernel], vectorize=vectorize, share_loads=False)


def lower_versions(versions: Sequence[Kernel], *, vectorize: bool, share_loads: bool) -> list[Op]:
    """Each group runs its own version of the kernel. Those beyond the list run the last."""
    items, vectors = versions[0].items, versions[0].items // VLEN if vectorize else 0
    if max(len(x.body) for x in versions) * (items - (VLEN - 1) * vectors) > MAX_OPERATIONS:
        raise CompileError(f"it unrolls to more than {MAX_OPERATIONS:,} operations")
    lowering = _Lowering(versions, share_loads)
    for group in range(vectors):
        lowering.add_items(versions[min(group, len(versions) - 1)], group * VLEN, VLEN, group)
    for item in range(vectors * VLEN, items):
        # What is left over from the vectors runs as scalars, side by side in a last group.
        lowering.add_items(versions[-1], item, 1, vectors if vectorize else item)
    return _without_unused(lowering.ops)


class _Lowering:
    def __init__(self, versions: Sequence[Kernel], share_loads: bool) -> None:
        self.ops: list[Op] = []
        self._shared, self._share_loads = SharedWork(self.ops), share_loads
        self._lanes: dict[Node, Lanes] = {}
        for version in {id(each): each for each in versions}.values():
            self._lanes |= classify(version)
        self._uniform: dict[Node, Pick] = {}
        self._vectors: dict[object, Pick] = {}
        # For the items in hand. A consecutive node's operation gives its first lane only.
        self._local: dict[Node, Pick] = {}
        self._records: dict[Node, list[Op]] = {}
        self._last_access: dict[str, Op] = {}
        if tables := versions[0].tables:
            # A table may lie where they come from.
            for node in (node for node, lanes in self._lanes.items() if lanes is Lanes.UNIFORM):
                self._uniform[node] = self._as_uniform(node)
        self._filled_by = self._shared.fill(tables)

    def add_items(self, kernel: Kernel, first: int, width: int, group: int) -> None:
        self._local, self._records, self._last_access = {}, {}, {}
        for node in kernel.body:
            lanes = self._lanes[node]
            if lanes is Lanes.UNIFORM:
                if node not in self._uniform:
                    self._uniform[node] = self._as_uniform(node)
            elif node.op == "item":
                self._local[node] = self._add(Op("load", "const", (), 1, group, first))
            elif node.op == "field":
                self._local[node] = self._load_records(node, width, group)
            elif lanes is Lanes.CONSECUTIVE and self._share_loads and _is_item_plus_constant(node):
                start = first + (node.args[1].constant or 0)
                self._local[node] = self._add(Op("load", "const", (), 1, group, start))
            elif lanes is Lanes.CONSECUTIVE or width == 1:
                self._local[node] = self._as_scalar(node, group)
            else:
                self._local[node] = self._as_vector(node, group)
            if node.region and lanes is not Lanes.UNIFORM and node.op != "field":
                self._order(self._local[node].op, node)

    def _order(self, access: Op, node: Node) -> None:
        assert node.region
        if node.region.writable:
            earlier = self._last_access.get(node.region.name)
            access.after = (earlier,) if earlier else ()
            self._last_access[node.region.name] = access
        else:
            access.after = self._filled_by.get(node.region.name, ())

    def _as_uniform(self, node: Node) -> Pick:
        if node.constant is not None:
            return self._shared.const(node.constant)
        if self._share_loads and node.region and (address := node.args[0].constant) is not None:
            return self._shared.word_at(node.region, address)
        return self._as_scalar(node, SHARED)

    def _as_scalar(self, node: Node, group: int) -> Pick:
        def scalar(engine: str, name: str, *operands: Pick) -> Pick:
            if group == SHARED:
                return self._shared.scalar(engine, name, operands)
            return self._add(picking(engine, name, [operands], int(name != "store"), group))

        operands = tuple(map(self._operand, node.args))
        if node.op == "multiply_add":
            return scalar("alu", "+", scalar("alu", "*", *operands[:2]), operands[2])
        engine = {"load": "load", "store": "store", "select": "flow"}.get(node.op, "alu")
        return scalar(engine, node.op, *operands)

    def _as_vector(self, node: Node, group: int) -> Pick:
        def vector(engine: str, name: str, *operands: Pick) -> Pick:
            return self._add(picking(engine, name, [operands], VLEN * (name != "vstore"), group))

        if node.op == "store":
            return vector(
                "store", "vstore", self._operand(node.args[0]), self._vector(node.args[1], group)
            )
        if node.op == "load" and self._lanes[node.args[0]] is Lanes.CONSECUTIVE:
            return vector("load", "vload", self._operand(node.args[0]))
        if node.op in BINARY_EFFECTS and any(arg.op == "field" for arg in node.args):
            return self._lane_by_lane(node.op, node.args, group)
        vectors = [self._vector(arg, group) for arg in node.args]
        if node.op == "load":
            return self._add(Op("load", "gather", (vectors[0].op,), VLEN, group, slots=VLEN))
        return vector(
            *(("flow", "vselect") if node.op == "select" else ("valu", node.op)), *vectors
        )

    def _load_records(self, field: Node, width: int, group: int) -> Pick:
        """Returns the first item's field."""
        address, place = field.args
        if address not in self._records:
            addresses = self._vector(address, group) if width > 1 else self._operand(address)
            self._records[address] = []
            for lane in range(width):
                pointer = Pick(addresses.op, addresses.lane + lane)
                record = self._add(picking("load", "vload", [[pointer]], VLEN, group)).op
                self._order(record, field)
                self._records[address].append(record)
        return Pick(self._records[address][0], place.constant or 0)

    def _lane_by_lane(self, name: str, args: Sequence[Node], group: int) -> Pick:
        columns = [self._words(arg, group) for arg in args]
        return self._add(picking("alu", name, list(zip(*columns, strict=True)), VLEN, group))

    def _words(self, node: Node, group: int) -> list[Pick]:
        if node.op == "field":
            return [Pick(record, self._local[node].lane) for record in self._records[node.args[0]]]
        if self._lanes[node] is Lanes.UNIFORM:
            return [self._uniform[node]] * VLEN
        return [Pick(self._vector(node, group).op, lane) for lane in range(VLEN)]

    def _operand(self, node: Node) -> Pick:
        return self._local.get(node) or self._uniform[node]

    def _vector(self, node: Node, group: int) -> Pick:
        operand, lanes = self._operand(node), self._lanes[node]
        if lanes is Lanes.VARYING and node.op != "field":
            return operand
        if operand not in self._vectors:
            if node.op == "field":
                vector = self._lane_by_lane("|", [node, node], group)
            else:
                vector = self._add(
                    picking("valu", "vbroadcast", [[operand]], VLEN, operand.op.group)
                )
            if lanes is Lanes.CONSECUTIVE:
                vector = self._add(
                    picking("valu", "+", [[vector, self._shared.iota()]], VLEN, group)
                )
            self._vectors[operand] = vector
        return self._vectors[operand]

    def _add(self, op: Op) -> Pick:
        self.ops.append(op)
        return Pick(op)


def _is_item_plus_constant(node: Node) -> bool:
    return node.op == "+" and node.args[0].op == "item" and node.args[1].constant is not None


def _without_unused(ops: list[Op]) -> list[Op]:
    used: set[Op] = set()
    for op in reversed(ops):
        if op.engine == "store" or op in used:
            used.update((op, *op.sources, *op.after))
    return [op for op in ops if op in used]
