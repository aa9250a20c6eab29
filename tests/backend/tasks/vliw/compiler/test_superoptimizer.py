"""The superoptimizer on hashes that it knows nothing of, and the rewrites that plans carry."""

import json
import zlib

import numpy as np
import pytest
from hypothesis import given

from backend.catalog import open_task
from backend.tasks.vliw.compiler.patterns import OPERATORS, parse, spell
from backend.tasks.vliw.compiler.pipeline import optimize
from backend.tasks.vliw.compiler.plan import Plan, Rewrite
from backend.tasks.vliw.compiler.superoptimizer.samples import evaluate
from backend.tasks.vliw.compiler.superoptimizer.search import superoptimize
from backend.tasks.vliw.compiler.superoptimizer.synthesis import replacements
from backend.tasks.vliw.compiler.superoptimizer.windows import Window, windows_of
from benchmarks.hashes import crc32, murmur3
from tests.backend.tasks.vliw.compiler.cases import ALL_ON, interpret, kernels, run, seeded
from verification.core.candidate import Candidate
from verification.tasks.vliw.isa import WORD_MASK, arithmetic

PLAN = Plan(**ALL_ON, groups_in_flight=16)
SOUND = (
    Rewrite(rule="(x * 31) ^ y -> ((x << 5) - x) ^ y", percent=50),
    Rewrite(rule="x + y -> (x | y) + (x & y)"),
    Rewrite(rule="select(b, x, y) -> multiply_add(b, x - y, y)"),
)


def superoptimized(hash_of):
    return superoptimize(hash_of(128, 1), PLAN).plan


def hashes_and_cycles(hash_of, plan, words):
    final, usage = run(hash_of(128, 1), plan, [*words, *[0] * 128])
    return final[128:], usage.cycles


def verdict_on(*rewrites):
    plan = json.dumps({"rewrites": rewrites})
    return open_task("vliw", {"shape": "2,8,2"}).task.evaluate(Candidate.of("plan.json", plan))


@pytest.mark.slow
def test_crc32_gets_faster_by_using_the_idle_flow_engine():
    words, plan = np.random.default_rng(0).integers(0, 256, 128, np.uint8), superoptimized(crc32)
    found, cycles = hashes_and_cycles(crc32, plan, words.tolist())
    assert found == [zlib.crc32(each.tobytes()) for each in words]
    assert cycles < 0.85 * hashes_and_cycles(crc32, PLAN, words.tolist())[1]
    assert any("select" in each.rule and each.percent < 100 for each in plan.rewrites)


@pytest.mark.slow
def test_murmur3_gets_faster_and_its_plan_compiles_alike_from_json():
    # The algorithm's published test vectors, for the seed 0.
    known = {0: 0x2362F9DE, WORD_MASK: 0x76293B50, 0x87654321: 0xF55B516B}
    words, plan = [*known, *range(125)], superoptimized(murmur3)
    found, cycles = hashes_and_cycles(murmur3, plan, words)
    plain, plain_cycles = hashes_and_cycles(murmur3, PLAN, words)
    assert (found[:3], found, cycles < plain_cycles) == (list(known.values()), plain, True)
    carried = Plan.model_validate_json(plan.model_dump_json())
    assert hashes_and_cycles(murmur3, carried, words) == (found, cycles)


def test_windows_reach_from_one_word_into_the_next():
    spelled = {spell(each.pattern) for each in windows_of(optimize(murmur3(8, 3), PLAN))}
    assert "multiply_add(x, 5, 0xE6546B64) ^ (y * 0x1B873593)" in spelled


@pytest.mark.parametrize(
    ("window", "replacement"),
    [
        ("((x + 77) * 1001) - (x << 3)", "multiply_add(x, 993, 0x12D15)"),
        ("(x | y) - (x & y)", "y ^ x"),
        # No operation is saved here, but the constant is left for the next one.
        ("(x ^ 0x12345678) ^ ((x ^ 0x12345678) >> 7)", "((x >> 7) ^ x) ^ 0x12103ED4"),
    ],
)
def test_constants_are_solved_for(window, replacement):
    assert spell(replacements(Window(parse(window), frozenset()))[0]) == replacement


def test_a_window_that_is_as_short_as_it_can_be_gets_nothing():
    assert replacements(Window(parse("x ^ (x >> 7)"), frozenset())) == []


@pytest.mark.parametrize("op", sorted(set(OPERATORS.values()) - {"%"}))
def test_samples_mean_what_the_machine_does(op):
    pairs = [(5, 3), (WORD_MASK, 31), (2**31, 32), (7, WORD_MASK), (9, 9)]
    x, y = np.array(pairs, np.uint32).T
    got = evaluate((op, ("x", "y")), {"x": x, "y": y})
    assert got.tolist() == [arithmetic(op, *pair) for pair in pairs]


@seeded(25)
@given(kernels())
def test_sound_rewrites_keep_any_kernels_meaning(case):
    kernel, memory = case
    final, _ = run(kernel, Plan(**ALL_ON | {"repack": False}, rewrites=SOUND), memory)
    assert final[-kernel.items :] == interpret(kernel, memory)[-kernel.items :]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("x ^ y -> x + y", "it is false for x = "),
        ("x + 1 -> (x + 1) ^ (x == 123456789)", "it is false for x = 123456789"),
        ("x ^ y", "BEFORE -> AFTER"),
        ("x -> x + 0", "must be an operation"),
        ("x ^ x -> y ^ y", "'y' is only on its right side"),
        ("k ^ x -> x ^ k", "not 'k'"),
        ("x ^ y -> open(x, y, y)", "cannot hold open(x, y, y)"),
        ("x ^ y -> x ** y", "cannot hold x ** y"),
        ("x ^ 4294967296 -> x", "cannot hold 4294967296"),
        ("x ^ x -> (x % 0) - x", "a divisor must be a constant"),
        ("x ^ y -> (x ^ y)" + " + 0" * 12, "more than 12 operations"),
        ("x ^ y -> \0", "null"),
        ("x" * 401, "rewrites.0.rule"),
    ],
)
def test_a_plan_with_a_bad_rewrite_is_a_build_error(rule, words):
    verdict = verdict_on({"rule": rule})
    assert (verdict.status, words in verdict.message) == ("build_error", True), verdict.message


def test_rewrites_cannot_make_a_kernel_grow_without_end():
    doubling = {"rule": "x ^ y -> ((x ^ 5) ^ (y ^ 3)) ^ 6"}
    assert verdict_on(doubling).correct
    assert "times as long" in verdict_on(*[doubling] * 16).message
