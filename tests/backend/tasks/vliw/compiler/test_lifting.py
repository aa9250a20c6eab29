"""A program that is lifted and packed anew gives the same results, and is never slower."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backend.tasks.vliw.compiler.ir import Range, Region
from backend.tasks.vliw.compiler.lifting.lift import improve
from backend.tasks.vliw.compiler.lifting.steps import NotLiftableError
from backend.tasks.vliw.compiler.pipeline import compile_kernel
from backend.tasks.vliw.compiler.plan import Plan
from backend.tasks.vliw.tree_walk import declared_facts, tree_walk
from kernelforge import evaluate
from tests.backend.tasks.vliw.compiler.cases import plans, seeded
from tests.helpers import LOOP
from verification.tasks.vliw.decode import decode
from verification.tasks.vliw.isa import SLOT_LIMITS
from verification.tasks.vliw.shape import Shape
from verification.tasks.vliw.simulator import simulate
from verification.tasks.vliw.task import starters

PLAN = Plan(offload=True, refinements=2)
REGIONS = (
    Region("small", 0, 16, Range(0, 9)),
    Region("spare", 16, 16, writable=True),
    Region("result", 32, 160, writable=True, is_result=True),
)
WORDS, POINTERS, MASK = 40, range(100, 104), 110


def outcome(program):
    images = np.random.default_rng(0).integers(0, 2**32, (192, 6), np.uint32)
    images[:16] %= 10
    final, usages = simulate(decode(program), images, 10**6)
    return final[32:].tolist(), usages[0].cycles


def tangled_program(chance):
    """Vectors overlap, words are rewritten in the bundle that reads them, and addresses alias."""

    def at():
        return chance.choice([0, 8, 16, 24, 32, chance.randrange(WORDS - 7)])

    def pointer():
        return chance.choice(POINTERS)

    def op():
        return chance.choice(["+", "-", "*", "^", "|", ">>", "<"])

    slots = [
        lambda: ("alu", (op(), at(), at(), at())),
        lambda: ("valu", (op(), at(), at(), at())),
        lambda: ("valu", ("multiply_add", at(), at(), at(), at())),
        lambda: ("valu", ("vbroadcast", at(), at())),
        lambda: ("alu", ("&", pointer(), at(), MASK)),
        lambda: ("load", ("const", pointer(), chance.randrange(48))),
        lambda: ("load", ("const", at(), chance.randrange(-9, 2**33))),
        lambda: ("load", (chance.choice(["load", "vload"]), at(), pointer())),
        lambda: ("load", ("load_offset", at(), POINTERS[0], chance.randrange(4))),
        lambda: ("store", (chance.choice(["store", "vstore"]), pointer(), at())),
        lambda: ("flow", (chance.choice(["select", "vselect"]), at(), at(), at(), at())),
        lambda: (
            "flow",
            chance.choice([("add_imm", at(), at(), -5), ("pause",), ("coreid", at())]),
        ),
    ]
    program = [{"load": [("const", MASK, chance.choice([7, 31, 63]))]}]
    for _ in range(chance.randrange(5, 60)):
        program.append(bundle := {})
        for engine, slot in (chance.choice(slots)() for _ in range(chance.choice([1, 1, 2, 4]))):
            if len(bundle.setdefault(engine, [])) < SLOT_LIMITS[engine]:
                bundle[engine].append(slot)
    for first in chance.sample(range(0, WORDS, 8), 3):
        program += [{"load": [("const", 120, 128 + first)]}, {"store": [("vstore", 120, first)]}]
    return program


def test_tangled_programs_keep_their_results():
    chance, faster = random.Random(0), 0
    for _ in range(300):
        program = tangled_program(chance)
        try:
            improved = improve(program, REGIONS, PLAN)
        except NotLiftableError as error:
            assert "swaps" in str(error)  # noqa: PT017 (most raise nothing)
            continue
        (before, slow), (after, fast) = outcome(program), outcome(improved)
        assert after == before, program
        assert fast <= slow
        faster += fast < slow
    assert faster > 270


@seeded(20)
@given(st.integers(0, 5), st.integers(1, 35), st.integers(1, 8), plans, st.booleans())
def test_compiled_programs_stay_right(height, batch, rounds, plan, with_indices):
    shape = Shape(height, batch, rounds)
    program = compile_kernel(tree_walk(shape, with_indices=with_indices), plan)
    improved = improve(program, declared_facts(shape, with_indices=with_indices), PLAN)
    verdict = evaluate("vliw", improved, shape=str(shape), with_indices=with_indices, epsilon=0.2)
    assert verdict.correct, verdict.message
    assert verdict.metrics["cycles"] <= len(program)


def test_a_declared_fact_tells_a_load_from_a_store():
    program = [
        {"load": [("const", 0, 3), ("const", 1, 40)]},
        {"load": [("load", 2, 0), ("const", 3, 41)]},
        *[{"alu": [("+", 0, 0, 2)]}] * 5,
        {"store": [("store", 1, 0)]},
        {"load": [("load", 4, 2)]},
        *[{"alu": [("+", 4, 4, 2)]}] * 5,
        {"store": [("store", 3, 4)]},
    ]
    unknown = (Region("small", 0, 16), *REGIONS[1:])
    assert len(improve(program, REGIONS, PLAN)) == 9
    assert improve(program, unknown, PLAN) is program


def test_dead_work_goes_and_a_halt_ends_the_program():
    program = [
        {"load": [("const", 0, 16), ("const", 1, 32)]},
        {"store": [("store", 0, 1), ("store", 1, 0)], "valu": [("+", 8, 8, 8)]},
        {"store": [("store", 1, 1)], "flow": [("halt",)]},
        {"flow": [("jump", 0)]},
    ]
    assert [sum(map(len, each.values())) for each in improve(program, REGIONS, PLAN)] == [1, 1]


@pytest.mark.slow
def test_from_repacks_the_baseline(kernelforge, tmp_path, store):
    (tmp_path / "mine.py").write_text(starters()["Scalar baseline"].text)
    done = kernelforge(
        *("optimize", "vliw", "--from", "mine.py", "--only-given", "--json", "--shape", "3,16,4"),
        *("--with-indices", "--seconds", "200"),
    )
    best = json.loads(done.stdout)["best"]
    assert best["metrics"]["indices_correct"]
    assert best["metrics"]["speedup"] > 147_734 / 20_000
    assert f"to {best['metrics']['cycles']} cycles" in done.stderr
    given, first, *_ = store.results.candidates_of(1)
    assert (first.parent_id, first.files["mine.py"]) == (given.id, given.files["mine.py"])

    (tmp_path / "improve.json").write_text(first.files["improve.json"])
    assert kernelforge("eval", "vliw", "improve.json", "--shape", "3,16,4").returncode == 0


@pytest.mark.slow
def test_a_program_with_jumps_is_left_as_it_is(kernelforge, tmp_path, store):
    (tmp_path / "loop.py").write_text(LOOP)
    done = kernelforge("optimize", "vliw", "--from", "loop.py", "--only-given", "--shape", "2,8,2")
    assert "loop.py is left as it is: it has jumps" in done.stderr
    assert (done.returncode, len(store.results.of_job(1))) == (0, 1)
    assert "needs a kernel" in kernelforge("optimize", "vliw", "--only-given").stderr
