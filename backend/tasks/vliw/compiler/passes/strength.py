"""Strength reduction. Any chain of adds, shifts and multiplies of one word is one `multiply_add`.

Each node is tracked as scale × base + offset, modulo 2^32, and rebuilt from its base in one
operation. The steps in between, and constants that were only carried along, are left dead.
"""

from itertools import product
from typing import NamedTuple

from backend.tasks.vliw.compiler.ir import Kernel, Node
from backend.tasks.vliw.compiler.passes.rewrite import Rewriter
from verification.tasks.vliw.isa import WORD_MASK

_MINUS_ONE = WORD_MASK


def reduce_strength(kernel: Kernel) -> Kernel:
    return _Reducer(kernel).rewrite()


class _Affine(NamedTuple):
    base: Node | None
    scale: int
    offset: int

    def times(self, factor: int) -> "_Affine":
        return _affine(self.base, self.scale * factor, self.offset * factor)

    def plus(self, number: int) -> "_Affine":
        return _affine(self.base, self.scale, self.offset + number)


def _affine(base: Node | None, scale: int, offset: int) -> _Affine:
    scale &= WORD_MASK
    return _Affine(base if scale else None, scale, offset & WORD_MASK)


class _Reducer(Rewriter):
    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel)
        self._forms: dict[Node, _Affine] = {}

    def visit(self, node: Node, args: tuple[Node, ...]) -> Node:
        if node.op == "select":
            return self._select(*args)
        if node.op in ("%", "//") and (divisor := args[1].constant) and divisor.bit_count() == 1:
            if node.op == "%":
                return self.make("&", args[0], self.const(divisor - 1))
            return self.make(">>", args[0], self.const(divisor.bit_length() - 1))
        form = self._as_affine(node.op, args)
        return self._build(form) if form else super().visit(node, args)

    def _select(self, condition: Node, when_true: Node, when_false: Node) -> Node:
        if condition.op == "==" and condition.args[1].constant == 0:
            condition, when_true, when_false = condition.args[0], when_false, when_true
        true, false = self._form(when_true), self._form(when_false)
        step = (true.offset - false.offset) & WORD_MASK
        is_sum = self.ranges[condition].high <= 1 and step in (1, _MINUS_ONE)
        if is_sum and not (true.base or false.base):
            return self._build(self._form(condition).times(step).plus(false.offset))
        return self.make("select", condition, when_true, when_false)

    def _as_affine(self, op: str, args: tuple[Node, ...]) -> _Affine | None:
        if op == "multiply_add" and args[1].constant is not None and args[2].constant is not None:
            return self._form(args[0]).times(args[1].constant).plus(args[2].constant)
        if op not in ("+", "-", "*", "<<"):
            return None
        x, y = map(self._form, args)
        if op in ("+", "-"):
            return self._sum(x, y.times(-1) if op == "-" else y)
        if y.base is None:
            return x.times(y.offset if op == "*" else 1 << min(y.offset, 32))
        return y.times(x.offset) if op == "*" and x.base is None else None

    def _sum(self, x: _Affine, y: _Affine) -> _Affine | None:
        offset = x.offset + y.offset
        if x.base is None or y.base is None or x.base is y.base:
            return _affine(x.base or y.base, x.scale + y.scale, offset)
        pairs = (x.base, x.scale, y.base, y.scale), (y.base, y.scale, x.base, x.scale)
        for sign, (scaled, scale, plain, plain_scale) in product((1, _MINUS_ONE), pairs):
            if plain_scale == sign:
                base = self._scaled_sum(scaled, scale * sign & WORD_MASK, plain)
                return _affine(base, sign, offset)
        return None

    def _scaled_sum(self, word: Node, scale: int, addend: Node) -> Node:
        if scale == _MINUS_ONE:
            return self.make("-", addend, word)
        if scale != 1:
            return self.make("multiply_add", word, self.const(scale), addend)
        for term, other in ((word, addend), (addend, word)):
            if term.op == "*":
                return self.make("multiply_add", *term.args, other)
        return self.make("+", word, addend)

    def _form(self, node: Node) -> _Affine:
        if node.constant is not None:
            return _Affine(None, 0, node.constant)
        return self._forms.get(node) or _Affine(node, 1, 0)

    def _build(self, form: _Affine) -> Node:
        if form.base is None:
            return self.const(form.offset)
        if form.offset:
            node = self._scaled_sum(form.base, form.scale, self.const(form.offset))
        elif form.scale != 1:
            node = self.make("*", form.base, self.const(form.scale))
        else:
            return form.base
        self._forms[node] = form
        return node
