"""Z3 proves each rule for all 32-bit words, and that the passes keep a kernel's meaning."""

import pytest
import z3
from hypothesis import given
from hypothesis import strategies as st

from backend.tasks.vliw.compiler import rules
from backend.tasks.vliw.compiler.ir import Region
from backend.tasks.vliw.compiler.pipeline import optimize
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.compiler.proofs import MEANINGS, WORD, difference, doubt_about, word
from backend.tasks.vliw.compiler.rules import Rule
from backend.tasks.vliw.compiler.writer import KernelWriter
from tests.backend.tasks.vliw.compiler.cases import ALL_ON, seeded
from verification.tasks.vliw.isa import WORD_MASK, arithmetic
from verification.tasks.vliw.shape import HASH_STAGES


def result_of(kernel):
    terms = {}
    for node in kernel.body:
        args = [terms[arg] for arg in node.args]
        if node.op in ("const", "item"):
            terms[node] = word(node.constant or 0)
        elif node.op == "load":
            terms[node] = z3.Function("memory", WORD, WORD)(*args)
        elif node.op == "store":
            return args[1]
        else:
            terms[node] = MEANINGS[node.op](*args)
    raise AssertionError("it stores nothing")


def assert_passes_keep(build):
    data = Region("data", 0, 8, writable=True, is_result=True)
    code = KernelWriter(8)
    x, y = code.load(data, code.item), code.load(Region("other", 8, 8), code.item)
    code.store(data, build(code, x, y))
    optimized = optimize(code.kernel(), Plan(**ALL_ON))
    assert difference(result_of(code.kernel()), result_of(optimized)) is None
    return [node.op for node in optimized.body]


@pytest.mark.parametrize("rule", rules.ALL, ids=lambda rule: rule.text)
def test_each_rule_holds(rule):
    assert doubt_about(rule) is None


def test_every_rule_is_among_the_proved():
    assert {each for each in vars(rules).values() if isinstance(each, Rule)} <= set(rules.ALL)


@pytest.mark.parametrize("text", ["x ^ 1 -> 1 - x", "(v ^ k) + m -> (v + m) ^ k"])
def test_a_wrong_rule_is_not_proved(text):
    assert doubt_about(Rule(text)).startswith("it is false for ")


@pytest.mark.parametrize("op", [op for op in MEANINGS if op not in ("select", "multiply_add")])
def test_the_solver_means_what_the_machine_does(op):
    for x, y in [(5, 3), (WORD_MASK, 31), (2**31, 32), (7, WORD_MASK), (9, 9)]:
        assert z3.simplify(MEANINGS[op](word(x), word(y))).as_long() == arithmetic(op, x, y)


@pytest.mark.parametrize(
    "text",
    [
        "multiply_add(x, m, n) + y -> multiply_add(x, m, n + y)",
        "(x * m + n) * y -> multiply_add(x, m * y, n * y)",
        "(x * m + n) + (x * y + z) -> multiply_add(x, m + y, n + z)",
        "x * m - y -> 0 - multiply_add(x, 0 - m, y)",
        "select(x == 0, y, z) -> select(x, z, y)",
        "select(b, m + 1, m) -> m + b",
        "select(b, m - 1, m) -> m - b",
    ],
)
def test_the_laws_by_which_affine_steps_compose(text):
    assert doubt_about(Rule(text)) is None


@pytest.mark.parametrize("first", range(len(HASH_STAGES) - 1))
def test_two_hash_stages_composed(first):
    def build(code, x, _):
        for mix, constant, combine, shift, count in HASH_STAGES[first : first + 2]:
            x = code.apply(combine, code.apply(mix, x, constant), code.apply(shift, x, count))
        return x

    assert "<<" not in assert_passes_keep(build)


@pytest.mark.parametrize("power", [0, 1, 7, 31])
def test_division_by_a_power_of_two(power):
    ops = assert_passes_keep(lambda _, x, y: (x % 2**power) ^ (y // 2**power))
    assert not {"%", "//"} & set(ops)


steps = st.tuples(
    st.sampled_from(["+", "-", "*", "<<"]), st.sampled_from([1, 3, 31, WORD_MASK, "x", "y"])
)


@seeded(40)
@given(st.lists(steps, min_size=2, max_size=5))
def test_random_affine_chains(chain):
    def build(code, x, y):
        total = x
        for op, operand in chain:
            other = {"x": x, "y": y}.get(operand, operand)
            total = code.apply("+" if op == "<<" and other is not operand else op, total, other)
        return total

    assert "store" in assert_passes_keep(build)
