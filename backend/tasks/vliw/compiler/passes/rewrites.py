"""Applies a plan's own rewrites. Anybody may write a plan, so each is proved first."""

from collections.abc import Sequence

from backend.tasks.vliw.compiler.ir import CompileError, Kernel, Lanes, Node
from backend.tasks.vliw.compiler.passes.matching import RuleRewriter
from backend.tasks.vliw.compiler.patterns import operations_in, variables_in
from backend.tasks.vliw.compiler.plan import Rewrite
from backend.tasks.vliw.compiler.proofs import doubt_about
from backend.tasks.vliw.compiler.rules import Rule

_VARIABLES = {"x", "y", "z", "b"}
_MOST_OPERATIONS, _MOST_GROWTH = 12, 4


def apply_rewrites(kernel: Kernel, rewrites: Sequence[Rewrite]) -> Kernel:
    longest = _MOST_GROWTH * len(kernel.body)
    for rewrite in rewrites:
        if fault := _fault_in(rule := Rule(rewrite.rule)) or doubt_about(rule):
            raise CompileError(f"the rewrite {rule.text!a} is refused: {fault}")
        kernel = _Applier(kernel, rule, rewrite.percent).rewrite()
        if len(kernel.body) > longest:
            raise CompileError(f"its rewrites make the kernel over {_MOST_GROWTH} times as long")
    return kernel


def _fault_in(rule: Rule) -> str | None:
    try:
        before, after = rule.sides
    except SyntaxError as error:
        return error.msg
    except ValueError as error:  # A null character.
        return str(error)
    if not isinstance(before, tuple):
        return "its left side must be an operation"
    if unknown := variables_in(before) - _VARIABLES:
        return f"the variables are x, y, z and b, not {min(unknown)!a}"
    if unknown := variables_in(after) - variables_in(before):
        return f"{min(unknown)!a} is only on its right side"
    for operations in map(operations_in, rule.sides):
        if len(operations) > _MOST_OPERATIONS:
            return f"a side has more than {_MOST_OPERATIONS} operations"
        divisors = (parts[1] for op, parts in operations if op == "%")
        if not all(each and isinstance(each, int) for each in divisors):
            return "a divisor must be a constant above 0"
    return None


class _Applier(RuleRewriter):
    def __init__(self, kernel: Kernel, rule: Rule, percent: int) -> None:
        super().__init__(kernel)
        self._rule, self._percent, self._matched = rule, percent, 0

    def visit(self, node: Node, args: tuple[Node, ...]) -> Node:
        new = super().visit(node, args)
        # An item's own address keeps its form, or it could not be loaded as a vector.
        if self.lanes[new] is not Lanes.VARYING or (other := self.applied(self._rule, new)) is new:
            return new
        self._matched += 1
        # The places are spread evenly, so that the engines have the same mix throughout.
        return other if self._matched * self._percent % 100 < self._percent else new
