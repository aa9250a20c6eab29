"""Whatever the plan, a compiled kernel does what its plain algorithm says."""

import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.compiler.ir import CompileError, Range, Region
from backend.compiler.pipeline import compile_kernel, optimize
from backend.compiler.plan import Plan
from backend.compiler.writer import KernelWriter
from backend.evaluation import evaluate
from verification.vliw.decode import decode
from verification.vliw.isa import BINARY_EFFECTS, WORD_MASK, arithmetic
from verification.vliw.simulator import simulate

SWITCHES = [name for name, field in Plan.model_fields.items() if field.annotation is bool]
ALL_ON = dict.fromkeys(SWITCHES, True)

plans = st.builds(
    Plan,
    **{name: st.sampled_from([True, True, False]) for name in SWITCHES},
    select_span=st.integers(0, 16),
    groups_in_flight=st.integers(1, 40),
    stagger=st.integers(0, 30),
    gather_weight=st.integers(1, 16),
)


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


def run(kernel, plan, memory):
    image = np.array(memory, np.uint32)[:, None]
    final, (usage,) = simulate(decode(compile_kernel(kernel, plan)), image, 10**7)
    return final[:, 0].tolist(), usage


def interpret(kernel, memory):
    memory = list(memory)
    for item in range(kernel.items):
        words = {}
        for node in kernel.body:
            match node.op, [words[arg] for arg in node.args]:
                case "const", _:
                    words[node] = node.constant
                case "item", _:
                    words[node] = item
                case "load", [address]:
                    words[node] = memory[address]
                case "store", [address, word]:
                    memory[address] = word
                case "select", [condition, when_true, when_false]:
                    words[node] = when_true if condition else when_false
                case op, [x, y]:
                    words[node] = arithmetic(op, x, y)
    return memory


def checksums(messages, length):
    """CRC-32 of many messages, two bits at a time: nothing like a tree walk."""
    table = Region("table", 0, 4)
    text = Region("text", 4, messages * length, Range(0, 255))
    sums = Region("sums", 4 + text.length, messages, writable=True, is_result=True)
    code = KernelWriter(messages)
    code.store(sums, WORD_MASK)
    for position in range(length):
        crc = code.load(sums, code.item) ^ code.load(text, code.item + position * messages)
        for _ in range(4):
            crc = code.load(table, crc % 4) ^ (crc // 4)
        code.store(sums, crc)
    code.store(sums, code.load(sums, code.item) * WORD_MASK + WORD_MASK)  # Bitwise not.
    return code.kernel()


def checksum_cycles(plan, messages=67, length=5):
    text = np.random.default_rng(0).integers(0, 256, (length, messages), np.uint8)
    table = [0x00000000, 0x76DC4190, 0xEDB88320, 0x9B64C2B0]
    final, usage = run(checksums(messages, length), plan, [*table, *text.flat, *[0] * messages])
    assert final[-messages:] == [zlib.crc32(column.tobytes()) for column in text.T]
    return usage.cycles


def test_every_pass_speeds_up_an_unrelated_workload():
    steps = [
        {},
        {"vectorize": True},
        {"keep_in_scratch": True},
        {"strength_reduction": True},
        {"range_analysis": True, "select_span": 4},
        {"schedule": True},
        {"groups_in_flight": 9},
    ]
    plan, cycles = {}, []
    for step in steps:
        plan |= step
        cycles.append(checksum_cycles(Plan(**plan)))
    assert cycles == sorted(set(cycles), reverse=True)
    assert cycles[-1] * 10 < cycles[0]


def test_offloading_pays_when_the_vector_slots_bind():
    data = Region("data", 0, 128, writable=True, is_result=True)
    code = KernelWriter(128)
    word = code.load(data, code.item)
    for shift in [13, 17, 5] * 8:
        word = word ^ (word >> shift)
    code.store(data, word)
    plan = ALL_ON | {"groups_in_flight": 16}
    with_it, without = (
        run(code.kernel(), Plan(**plan | {"offload": on}), range(128)) for on in (True, False)
    )
    assert with_it[0] == without[0] == interpret(code.kernel(), range(128))
    assert with_it[1].cycles < 0.9 * without[1].cycles


@seeded(25)
@given(plans, st.integers(1, 20))
def test_the_unrelated_workload_is_right_under_any_plan(plan, messages):
    assert checksum_cycles(plan, messages, length=2) > 0


@st.composite
def kernels(draw):
    items = draw(st.integers(1, 27))
    words = st.sampled_from([0, 1, 2, 3, 7, 8, 31, 32, 33, 2**31, WORD_MASK]) | st.integers(
        0, WORD_MASK
    )
    known = Region("known", 0, 5, contents=draw(st.lists(words, min_size=5, max_size=5)))
    table = Region("table", 5, 40, Range(3, 200))
    spare = Region("spare", 45, items, Range(0, 1), writable=True)
    result = Region("result", 45 + items, items, writable=True, is_result=True)
    code = KernelWriter(items)
    pool = [
        code.item,
        code.load(known, 2),
        code.load(spare, code.item),
        code.load(result, code.item),
    ]

    def recent():
        return pool[-draw(st.integers(1, min(6, len(pool))))]

    def operand():
        return recent() if draw(st.booleans()) else draw(words)

    kinds = [
        *BINARY_EFFECTS,
        *"++-*",
        "<<",
        "select",
        "select",
        "gather",
        "gather",
        "stream",
        "store",
    ]
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=4, max_size=30)):
        if kind == "select":
            pool.append(code.select(recent(), operand(), operand()))
        elif kind == "gather":
            region = draw(st.sampled_from([known, table]))
            span = draw(st.integers(1, min(region.length, 12)))
            pool.append(
                code.load(region, recent() % span + draw(st.integers(0, region.length - span)))
            )
        elif kind == "stream":
            pool.append(code.load(table, code.item + draw(st.integers(0, 13))))
        elif kind == "store":
            region = draw(st.sampled_from([spare, result]))
            code.store(region, operand())
            pool.append(code.load(region, code.item))
        elif kind in ("//", "cdiv", "%"):
            pool.append(
                code.apply(
                    kind, operand(), recent() | 1 if draw(st.booleans()) else draw(words) or 1
                )
            )
        else:
            pool.append(code.apply(kind, operand(), operand()))
    total = pool[0]
    for word in pool[1:]:
        total = (total * 31) ^ word
    code.store(result, total)

    random = np.random.default_rng(draw(st.integers(0, 99)))
    inputs = [
        random.integers(3, 201, 40),
        random.integers(0, 2, items),
        random.integers(0, 2**32, items),
    ]
    return code.kernel(), [*known.contents, *np.concatenate(inputs).tolist()]


@seeded(300)
@given(kernels(), plans)
def test_random_kernels_agree_with_an_interpreter(case, plan):
    kernel, memory = case
    final, _ = run(kernel, plan, memory)
    assert final[-kernel.items :] == interpret(kernel, memory)[-kernel.items :]
    assert final[:45] == memory[:45]


@seeded(40)
@given(st.integers(0, 6), st.integers(1, 43), st.integers(1, 9), plans)
def test_the_tree_walk_is_right_at_any_shape(height, batch, rounds, plan):
    verdict = evaluate("vliw", plan.model_dump(), shape=(height, batch, rounds), epsilon=0.2)
    assert verdict.correct, verdict.message


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["5,2001,7", "2,9,400", "14,24,17"])
def test_scratch_is_never_overrun(shape):
    greedy = ALL_ON | {"select_span": 32, "groups_in_flight": 256}
    for plan in (greedy, {"vectorize": True, "schedule": True, "groups_in_flight": 256}):
        verdict = evaluate("vliw", plan, shape=shape, epsilon=0.5)
        assert verdict.correct, verdict.message


def test_declared_facts_remove_a_test():
    data = Region("data", 0, 8, Range(0, 9), writable=True, is_result=True)
    code = KernelWriter(8)
    word = code.load(data, code.item)
    code.store(data, code.select(word < 10, ((word + 5) << 3) + word, 0))
    ops = [node.op for node in optimize(code.kernel(), Plan(**ALL_ON)).body]
    assert [op for op in ops if op not in ("const", "item", "+")] == [
        "load",
        "multiply_add",
        "store",
    ]


def test_items_cannot_depend_on_each_other():
    code = KernelWriter(8)
    with pytest.raises(CompileError, match="only read its own element"):
        code.load(Region("data", 0, 9, writable=True), code.item + 1)


def test_a_kernel_that_cannot_fit_is_refused():
    data = Region("data", 0, 16, writable=True, is_result=True)
    code = KernelWriter(16)
    word = code.load(data, code.item)
    for constant in range(1, 300):
        word = word ^ constant
    code.store(data, word)
    with pytest.raises(CompileError, match="words of scratch"):
        compile_kernel(code.kernel(), Plan(**ALL_ON))
