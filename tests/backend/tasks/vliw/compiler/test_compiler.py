"""Whatever the plan, a compiled kernel does what its plain algorithm says."""

import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.tasks.vliw.compiler.intervals import binary_range
from backend.tasks.vliw.compiler.ir import CompileError, Range, Region
from backend.tasks.vliw.compiler.pipeline import compile_kernel, optimize
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.compiler.writer import KernelWriter
from backend.tasks.vliw.tree_walk import tree_walk
from kernelforge import evaluate
from tests.backend.tasks.vliw.compiler.cases import (
    ALL_ON,
    interpret,
    kernels,
    plans,
    run,
    seeded,
    walks,
)
from verification.tasks.vliw.isa import WORD_MASK
from verification.tasks.vliw.shape import Shape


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


@pytest.mark.parametrize("repack", [False, True])
def test_offloading_pays_when_the_vector_slots_bind(repack):
    data = Region("data", 0, 128, writable=True, is_result=True)
    code = KernelWriter(128)
    word = code.load(data, code.item)
    for shift in [13, 17, 5] * 8:
        word = word ^ (word >> shift)
    code.store(data, word)
    plan = ALL_ON | {"groups_in_flight": 16, "repack": repack}
    with_it, without = (
        run(code.kernel(), Plan(**plan | {"offload": on}), range(128)) for on in (True, False)
    )
    assert with_it[0] == without[0] == interpret(code.kernel(), range(128))
    assert with_it[1].cycles < 0.9 * without[1].cycles


@seeded(25)
@given(plans, st.integers(1, 20))
def test_the_unrelated_workload_is_right_under_any_plan(plan, messages):
    assert checksum_cycles(plan, messages, length=2) > 0


@seeded(300)
@given(kernels(), plans)
def test_random_kernels_agree_with_an_interpreter(case, plan):
    kernel, memory = case
    final, _ = run(kernel, plan, memory)
    assert final[-kernel.items :] == interpret(kernel, memory)[-kernel.items :]
    assert final[:45] == memory[:45]


@seeded(80)
@given(walks(), plans, st.booleans())
def test_random_lookups_agree_with_an_interpreter(case, plan, all_on):
    kernel, memory = case
    final, _ = run(kernel, plan.model_copy(update=ALL_ON if all_on else {}), memory)
    assert final[-kernel.items :] == interpret(kernel, memory)[-kernel.items :]
    assert any(each.expendable for each in kernel.regions) or final[:600] == memory[:600]


@seeded(40)
@given(st.integers(0, 6), st.integers(1, 43), st.integers(1, 9), plans, st.booleans())
def test_the_tree_walk_is_right_at_any_shape(height, batch, rounds, plan, with_indices):
    options = {"shape": (height, batch, rounds), "with_indices": with_indices}
    verdict = evaluate("vliw", plan.model_dump(), epsilon=0.2, **options)
    assert verdict.correct, verdict.message


def cycles_of(plan, **options):
    verdict = evaluate("vliw", plan, epsilon=0.2, **options)
    assert verdict.correct, verdict.message
    return verdict.metrics["cycles"]


@pytest.mark.slow
def test_each_later_pass_pays_on_the_scored_shape():
    later = ["repack", "algebra", "balance_lookups", "pair_lookups"]
    best = cycles_of(ALL_ON)
    assert best < 987
    assert all(cycles_of(ALL_ON | {name: False}) > best for name in later)
    assert best < cycles_of(ALL_ON, with_indices=True)
    reserved = ALL_ON | {"flow_reserve": 20}
    assert cycles_of(reserved | {"refinements": 100}) < cycles_of(reserved)


def test_tables_are_left_out_without_repacking():
    plan, kernel = Plan(**ALL_ON | {"repack": False}), tree_walk(Shape(6, 64, 9))
    plain = plan.model_copy(update={"prepare_tables": False, "pair_lookups": False})
    assert compile_kernel(kernel, plan) == compile_kernel(kernel, plain)


@pytest.mark.parametrize(("mask", "expected"), [(15, (3, 9)), (7, (0, 7)), (14, (0, 9))])
def test_a_mask_keeps_an_interval_only_if_it_keeps_every_bit(mask, expected):
    words, mask = Range(3, 9), Range(mask, mask)
    assert binary_range("&", words, mask) == binary_range("&", mask, words) == Range(*expected)


def test_a_prepared_table_saves_arithmetic():
    plan = ALL_ON | {"pair_lookups": False, "offload": False, "flow_reserve": 90}
    with_it, without = (
        cycles_of(plan | {"prepare_tables": on}, shape="5,256,6") for on in (True, False)
    )
    assert with_it < without


def test_a_plan_always_gives_the_same_program():
    plan, kernel = Plan(**ALL_ON, refinements=5), tree_walk(Shape(6, 64, 9))
    assert compile_kernel(kernel, plan) == compile_kernel(kernel, plan)


def test_a_plan_without_the_later_fields_keeps_its_cycles():
    plan = dict.fromkeys(list(ALL_ON)[:6], True)
    plan |= {
        "version": 1,
        "select_span": 4,
        "groups_in_flight": 5,
        "stagger": 3,
        "gather_weight": 4,
    }
    assert cycles_of(plan, shape="5,67,8") == 260


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["5,801,7", "2,9,400", "14,24,17"])
def test_scratch_is_never_overrun(shape):
    greedy = ALL_ON | {"select_span": 32, "groups_in_flight": 256}
    for plan in (greedy, ALL_ON, {"vectorize": True, "schedule": True, "groups_in_flight": 256}):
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
        compile_kernel(code.kernel(), Plan(**ALL_ON | {"repack": False}))
    # Repacking loads a constant only when it is needed.
    assert run(code.kernel(), Plan(**ALL_ON), range(16))[0] == interpret(code.kernel(), range(16))
