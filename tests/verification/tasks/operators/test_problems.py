"""Problem files, comparisons, rewards and fast_p."""

import tracemalloc

import numpy as np
import pytest

from tests.verification.tasks.operators.sources import CPP, RELU, candidate, problem
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.tasks.operators.arrays import Layout, Tensor
from verification.tasks.operators.compare import Comparison
from verification.tasks.operators.fast_p import Standing, fast_p
from verification.tasks.operators.guest_client import Call
from verification.tasks.operators.timing import (
    CANDIDATE,
    COMPILED,
    EAGER,
    TimedRounds,
    by_the_gpus_clock,
)

SIZES = "a = b = 4  # é\nc, d = 1, (2,\n  3)\ne: int = a * 2\nname = 'x'\n"
PLAIN = candidate(CPP, "return relu(x)")


def test_sizes_are_replaced_in_place_and_others_follow(open_problem):
    sized = open_problem(SIZES + RELU, set="a=16,d=(7,8)").problem
    names = {}
    exec(sized.source.partition("import")[0], names)
    assert [names[each] for each in "abcde"] == [16, 16, 1, (7, 8), 32]
    assert sized.source.count("\n") == sized.written.count("\n")
    assert sized.files_of(Candidate.of("c.py", "a = 4\nd = 5\n")) == {"c.py": "a = 16\nd = 5\n"}
    assert sized.title != open_problem(SIZES + RELU).problem.title


def test_however_it_was_saved_it_is_the_same_problem(open_problem):
    saved = "\ufeff" + RELU.replace("\n", "\r\n") + "\r\n"
    assert open_problem(saved).variant == open_problem(RELU).variant


@pytest.mark.parametrize(
    ("source", "sizes", "cause"),
    [
        ("def (", None, "line 1"),
        (PLAIN, None, "The problem comes first"),
        (RELU, "WIDTH=3", "no constant WIDTH to set; it has: ROWS, COLUMNS"),
        (RELU, "ROWS", "must look like"),
        (RELU, "ROWS=open('x')", "must look like"),
    ],
)
def test_a_bad_problem_is_refused_with_its_cause(open_problem, source, sizes, cause):
    with pytest.raises(InputError, match=cause):
        _ = open_problem(source, set=sizes).problem


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "words"),
    [
        (problem("x @ x.T", inputs="torch.rand(ROWS * 100_000, 2)"), "--set NAME=VALUE; its const"),
        (problem("x.nothing"), "the problem problem, line 10: AttributeError"),
        (problem("x + torch.rand_like(x)"), "different outputs for the same inputs"),
        (problem("open('/etc/passwd')"), "PermissionError"),
    ],
)
def test_a_problem_that_cannot_run_is_not_the_candidates_fault(judge, source, words):
    verdict = judge(source, PLAIN)
    assert (verdict.status, words in verdict.message) == ("not_evaluated", True), verdict.message


@pytest.mark.slow
def test_signs_are_left_alone_where_the_reference_would_not_stay_finite(judge):
    body = "return (relu(x - 0.5) + x.clamp(max=0.5)).abs().sqrt()"
    verdict = judge(problem("x.sqrt()"), candidate(CPP, body))
    assert verdict.correct, verdict.message


def tensor(values, dtype="float32"):
    layout = Layout(dtype, np.shape(values), (1,) * np.ndim(values), None)
    return [Tensor(layout, memoryview(np.asarray(values).astype(layout.kind).tobytes()))]


@pytest.mark.parametrize(
    ("actual", "expected", "dtype", "is_right"),
    [
        ([1e-9, 2.0001e-9], [1e-9, 2e-9], "float32", True),
        ([0, 0], [1e-9, 2e-9], "float32", False),
        ([1.01, 2], [1, 2], "bfloat16", True),
        ([1.01, 2], [1, 2], "float32", False),
        ([np.nan, -np.inf, 1], [np.nan, -np.inf, 1], "float32", True),
        ([np.nan, 1], [1, 1], "float32", False),
        ([np.inf, 1], [-np.inf, 1], "float32", False),
        ([-1e9, 5], [-1e9, 1], "float32", False),
        ([2**60 + 1], [2**60], "int64", False),
        (3.0, 4.0, "float32", False),
        ([], [], "float32", True),
    ],
)
def test_tolerances_go_by_dtype_and_scale(actual, expected, dtype, is_right):
    mismatch = Comparison(None, None).mismatch(tensor(actual, dtype), tensor(expected, dtype))
    assert (mismatch is None) == is_right


def test_the_user_can_set_them_and_the_differences_are_kept():
    loose = Comparison(0.1, 0)
    assert loose.mismatch(tensor([1.0625, 2]), tensor([1, 2])) is None
    assert loose.mismatch(tensor([np.inf, 2]), tensor([1, 2])).facts["index"] == [0]
    assert loose.metrics == {
        "max_diff": 0.0625,
        "mean_diff": 0.0625 / 3,
        "has_nan": False,
        "has_inf": True,
    }


@pytest.mark.parametrize(
    ("eager", "compiled", "reward"),
    [
        ([104] * 11, [200] * 11, 1),
        ([110] * 11, [104] * 11, 2),
        ([110] * 11, [110] * 11, 3),
        ([200] * 8 + [100] * 3, [200] * 11, 1),
    ],
)
def test_a_speedup_is_rewarded_only_if_its_interval_clears_five_percent(eager, compiled, reward):
    assert (
        TimedRounds({EAGER: eager, COMPILED: compiled, CANDIDATE: [100] * 11}, 0).reward == reward
    )


def test_fast_p_is_a_share_of_all_problems():
    standings = [Standing(True, 2.5), Standing(True, 1), Standing(True, None), Standing(False, 9)]
    assert [fast_p(standings, p) for p in (0, 0.5, 1, 3)] == [0.75, 0.5, 0.25, 0]


def traced(microseconds):
    seconds = microseconds and microseconds / 1e6
    return [Call([], 0.01, {"device_seconds": seconds})] * 11


@pytest.mark.parametrize(
    ("claimed", "in_batches", "counted", "clock"),
    [(20, 22, 20, "cupti"), (2, 4, 2, "cupti"), (1, 40, 40, "batch"), (None, 40, 40, "batch")],
)
def test_a_gpus_time_counts_only_if_the_judges_clock_bears_it_out(
    claimed, in_batches, counted, clock
):
    rounds = by_the_gpus_clock({EAGER: traced(30), CANDIDATE: traced(claimed)}, 0, in_batches / 1e6)
    assert (rounds.metrics["call_microseconds"], rounds.clock) == (counted, clock)
    assert ("judge's clock" in rounds.note) == (clock == "batch")


def test_a_large_output_is_compared_in_little_memory():
    expected = np.ones(2**22, np.float32)
    actual = expected.copy()
    actual[[5, -3]] = 2, 9
    sides = tensor(actual), tensor(expected)
    tracemalloc.start()
    mismatch = Comparison(None, None).mismatch(*sides)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (mismatch.message[:14], mismatch.facts["index"]) == ("2 of 4,194,304", [2**22 - 3])
    assert peak < expected.nbytes / 4
