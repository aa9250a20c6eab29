"""All that a model does is judged: strides, writes to inputs, state, and what only a GPU does."""

from pathlib import Path

import pytest

from tests.verification.tasks.operators.sources import CPP, CUDA, RELU, candidate, problem

pytestmark = pytest.mark.slow

DATA = Path(__file__).with_name("data")
REMEMBERS = problem("self.total.add_(x).relu()", "self.total = torch.zeros(ROWS, COLUMNS)")


def case(name):
    return [(DATA / name / f"{each}.txt").read_text() for each in ("problem", "new")]


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("imports_on_one_line", "correct", ["at its own size (inputs=40×50)"]),
        ("float8_cast", "correct", ["emulator"]),
        ("stateful_model", "correct", ["emulator"]),
        ("interpret_switch", "build_error", ["new.py, line 13", "Break"]),
        ("strided_input", "incorrect", ["of output 0 are wrong"]),
        ("input_write_missing", "incorrect", ["50 of 400 values of input 1"]),
        ("max_padded_with_zero", "incorrect", ["all negative"]),
        ("autotune_no_reset", "incorrect", ["reset_to_zero"]),
        ("dot_tf32", "incorrect", ["TF32", 'input_precision="ieee"', "--allow-tf32"]),
    ],
)
def test_it_gets_its_verdict(judge, name, status, words):
    verdict = judge(*case(name))
    assert verdict.status == status, verdict.message
    assert [each for each in words if each not in verdict.message] == [], verdict.message


def test_the_remedies_that_are_named_work(judge):
    allowed = judge(*case("dot_tf32"), allow_tf32=True)
    assert (allowed.correct, "TF32 was allowed" in allowed.message) == (True, True)
    source, tuned = case("autotune_no_reset")
    reset = judge(source, tuned.replace("key=['n']", "key=['n'], reset_to_zero=['o_ptr']"))
    assert reset.correct, reset.message


@pytest.mark.parametrize("prelude", [CUDA, CPP], ids=["emulated", "timed"])
def test_state_must_be_kept_as_the_reference_keeps_it(judge, prelude):
    keeps = judge(REMEMBERS, candidate(prelude, "self.total += x\nreturn relu(self.total)"))
    assert keeps.correct, keeps.message
    forgets = judge(REMEMBERS, candidate(prelude, "return relu(self.total + x)"))
    assert "values of output 0 of a second call are wrong" in forgets.message


def test_a_write_to_an_input_is_needed_only_where_the_reference_makes_it(judge):
    in_place = candidate(CUDA, "return relu(x, x)")
    assert judge(RELU, in_place).metrics["warnings"] == [
        "It overwrites input 0, which the reference leaves alone"
    ]
    same = judge(problem("x.relu_()"), in_place)
    assert (same.correct, same.metrics["warnings"]) == (True, [])


def test_a_view_keeps_its_strides_and_its_offset(judge):
    sliced = problem("torch.relu(x)", inputs="torch.rand(ROWS, 3 * COLUMNS)[:, 1 : 1 + COLUMNS]")
    body = "assert (x.stride(), x.data_ptr() % 16) == ((1500, 1), 4)\nreturn relu(x.contiguous())"
    verdict = judge(sliced, candidate(CUDA, body))
    assert verdict.correct, verdict.message


def test_by_default_the_bound_is_five_percent(judge):
    verdict = judge(RELU, candidate(CUDA, "return relu(x)"), epsilon=None)
    assert (verdict.pac.samples, verdict.pac.epsilon) == (90, 0.0499)


def test_the_device_is_found_by_running_and_not_from_the_text(judge):
    mentions = candidate(CPP, "return relu(x)  # A __global__ kernel would be faster.")
    hides = candidate(CUDA, "return relu(x)").replace("__global__", '__glo""" """bal__')
    verdicts = [judge(RELU, each) for each in (mentions, hides)]
    assert [(x.status, x.device) for x in verdicts] == [("correct", "cpu"), ("correct", "emulator")]
