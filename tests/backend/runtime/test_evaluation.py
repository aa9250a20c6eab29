"""Plans, from text to verdict."""

import pytest

from backend.tasks.vliw import compiling
from kernelforge import evaluate
from verification.core.verdict import Status


def test_the_plan_with_every_pass_off_is_the_baseline_without_its_set_up():
    verdict = evaluate("vliw", {"stagger": 0.0}, shape="3,16,6")
    assert verdict.correct
    assert verdict.metrics["indices_correct"]
    assert verdict.metrics["speedup"] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("plan", "reward", "message"),
    [
        ('{"vectorize": tru}', 0, "line 1, column 15: invalid JSON"),
        ('{"vectorise": true}', 0.02, "a plan has no 'vectorise'; it has version, vectorize"),
        ('{"vectorize": "yes"}', 0.02, "vectorize: Input should be a valid boolean"),
        ('{"stagger": -1}', 0.02, "stagger: Input should be greater than or equal to 0"),
        ('{"stagger": 2.5}', 0.02, "stagger: Input should be a valid integer"),
        ('// tuned\n{"stagger": 2}', 0, "JSON has no comments"),
        ('{"version": 2}', 0.02, "version: Input should be 1"),
    ],
)
def test_a_bad_plan_is_a_build_error(plan, reward, message):
    verdict = evaluate("vliw", plan)
    assert (verdict.status, verdict.reward) == (Status.BUILD_ERROR, reward)
    assert message in verdict.message


def test_a_plan_too_costly_to_compile_is_refused():
    plan = {"range_analysis": True, "select_span": 64}
    verdict = evaluate("vliw", plan, shape="5,4096,16")
    assert verdict.status is Status.BUILD_ERROR
    assert "unrolls to more than" in verdict.message


def test_a_crash_of_the_compiler_is_not_the_plans_fault(monkeypatch):
    monkeypatch.setattr(compiling, "compile_kernel", lambda *_: 1 / 0)
    verdict = evaluate("vliw", {})
    assert (verdict.status, verdict.reward) == (Status.NOT_EVALUATED, None)


def test_the_compilers_output_is_verified_like_anybodys(monkeypatch):
    honest = compiling.compile_kernel
    monkeypatch.setattr(compiling, "compile_kernel", lambda *arguments: honest(*arguments)[:-1])
    assert evaluate("vliw", {}, shape="3,16,6").status is Status.INCORRECT
