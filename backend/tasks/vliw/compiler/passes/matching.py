"""A rewriter that can apply rules."""

from collections.abc import Iterator, Mapping, Sequence

from backend.tasks.vliw.compiler.ir import Kernel, Lanes, Node, Region, lanes_of
from backend.tasks.vliw.compiler.passes.rewrite import Rewriter
from backend.tasks.vliw.compiler.patterns import COMMUTATIVE, Pattern
from backend.tasks.vliw.compiler.rules import Rule
from verification.tasks.vliw.isa import arithmetic

Bindings = Mapping[str, Node]

_FOLDED = ("+", "-", "^", "&", "%")


class RuleRewriter(Rewriter):
    def __init__(
        self, kernel: Kernel, rules: Sequence[Rule] = (), moving: int | None = None
    ) -> None:
        super().__init__(kernel)
        self.lanes: dict[Node, Lanes] = {}
        self._rules = rules
        self._moving = moving
        self._from_tables: set[Node] = set()

    def make(
        self, op: str, *args: Node, constant: int | None = None, region: Region | None = None
    ) -> Node:
        node = super().make(op, *args, constant=constant, region=region)
        self.lanes[node] = lanes_of(node, self.lanes)
        if self._reads_a_table(node):
            self._from_tables.add(node)
        return node

    def simplified(self, node: Node) -> Node:
        """After every rule that applies."""
        for rule in self._rules:
            if (rewritten := self.applied(rule, node)) is not node:
                return rewritten
        return node

    def applied(self, rule: Rule, node: Node) -> Node:
        before, after = rule.sides
        bindings = next(self._matches(before, node, {}), None)
        return node if bindings is None else self._instance(after, bindings)

    def _matches(self, pattern: Pattern, node: Node, bound: Bindings) -> Iterator[Bindings]:
        if isinstance(pattern, int):
            yield from [bound] if node.constant == pattern else []
        elif isinstance(pattern, str):
            if bound.get(pattern, node) is node and self._may_be(pattern, node):
                yield {**bound, pattern: node}
        elif node.op == pattern[0]:
            for args in (node.args, node.args[::-1]) if node.op in COMMUTATIVE else (node.args,):
                found = [bound]
                for part, arg in zip(pattern[1], args, strict=True):
                    found = [more for each in found for more in self._matches(part, arg, each)]
                yield from found

    def _may_be(self, variable: str, node: Node) -> bool:
        is_uniform = self.lanes[node] is Lanes.UNIFORM
        match variable:
            case "v" | "w":
                return not is_uniform and node not in self._from_tables
            case "t" | "u":
                return node in self._from_tables
            case "m" | "n":
                return is_uniform
            case "k":
                return node.op == "const" and node.constant == self._moving
            case "b":
                return self.ranges[node].high <= 1
        return True

    def _reads_a_table(self, node: Node) -> bool:
        if self.lanes[node] is Lanes.UNIFORM:
            return False
        if node.region:
            return not node.region.writable and self.lanes[node.args[0]] is Lanes.VARYING
        if node.op == "^":
            return any(
                self._may_be("t", x) and self._may_be("m", y)
                for x, y in (node.args, node.args[::-1])
            )
        return node.op == "select" and all(
            self._may_be("t", side) or self._may_be("m", side) for side in node.args[1:]
        )

    def _instance(self, pattern: Pattern, bindings: Bindings) -> Node:
        if isinstance(pattern, int):
            return self.const(pattern)
        if isinstance(pattern, str):
            return bindings[pattern]
        op, parts = pattern
        args = [self._instance(part, bindings) for part in parts]
        constants = [arg.constant for arg in args if arg.constant is not None]
        if op in _FOLDED and len(constants) == 2:
            return self.const(arithmetic(op, *constants))
        return self.simplified(self.make(op, *args))
