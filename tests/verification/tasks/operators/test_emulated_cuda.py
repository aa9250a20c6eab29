"""An extension as people write it, at sizes that do not fit this machine."""

import re
import sysconfig
from pathlib import Path

import pytest

from tests.verification.tasks.operators.sources import CUDA, RELU, candidate, problem
from verification.tasks.operators.sizes import blame, check

pytestmark = pytest.mark.slow

SOURCE = f'''import torch
from torch.utils.cpp_extension import load_inline

declared = """torch::Tensor relu(torch::Tensor x);
torch::Tensor sum_rows(torch::Tensor x, std::string kernel, int threads, bool rows_in_y);"""
built = load_inline("kernels", declared, r"""
{(Path(__file__).parent / "data/kernels.cu").read_text()}""", functions=["relu", "sum_rows"])

def summed(x, kernel="right", threads=32, rows_in_y=False):
    return built.sum_rows(x, kernel, threads, rows_in_y)

class ModelNew(Model):
    def forward(self, x):
        return BODY
'''
SMALL = problem("x.sum(1)")
HUGE = SMALL.replace("8, 500", "2**17, 32768")  # 17 GB.


@pytest.fixture(autouse=True)
def smaller_budgets(monkeypatch):
    monkeypatch.setattr(check, "LARGE_CALL", 4_000_000)
    monkeypatch.setattr(blame, "_DECIDING_CALL", 30_000_000)


def returning(body):
    return SOURCE.replace("BODY", body)


def line_of(text):
    return SOURCE[: SOURCE.index(text)].count("\n") + 1


@pytest.mark.parametrize("dtype", ["float", "half"])
def test_its_checks_guards_streams_and_dispatch_run_unchanged(judge, dtype):
    source = problem("x.relu()", inputs=f"torch.rand(ROWS, COLUMNS).{dtype}()")
    verdict = judge(source, returning("built.relu(x)"))
    assert (verdict.status, verdict.device) == ("correct", "emulator"), verdict.message
    assert verdict.message.startswith("Holds at its own size (ROWS=8, COLUMNS=500). ")
    assert (verdict.reward, verdict.metrics["speedup"]) == (1, None)
    assert all(each["registers"] for each in verdict.metrics["kernels"])


def test_a_huge_problem_is_judged_at_several_sizes_that_the_verdict_names(judge):
    verdict = judge(HUGE, returning("summed(x)"))
    assert verdict.message.startswith("Holds at smaller sizes: (ROWS, COLUMNS) = ("), (
        verdict.message
    )
    assert "At its own size (ROWS=131072, COLUMNS=32768), only shapes" in verdict.message
    sizes = verdict.metrics["sizes"]
    assert min(max(each[name] for each in sizes) for name in ("ROWS", "COLUMNS")) >= 2048


@pytest.mark.parametrize("read", ["item()", "reshape(1).tolist()[0]"])
def test_values_that_were_never_computed_are_not_held_against_it(judge, read):
    verdict = judge(HUGE, returning(f"summed(x) + 0 * (1 / x[0, 0].{read})"))
    assert (verdict.status, "nothing was checked" in verdict.message) == ("correct", True), verdict


def test_a_size_that_the_user_has_set_is_kept(judge):
    verdict = judge(HUGE, returning("summed(x)"), set="COLUMNS=777")
    assert {each["COLUMNS"] for each in verdict.metrics["sizes"]} == {"777"}, verdict.message


@pytest.mark.parametrize(
    "body",
    [
        'summed(x, "unmasked")',
        'summed(x, "whole_tiles_only")',
        "summed(x) * (x.shape[1] / 32768)",
        "summed(x) if x.shape[1] % 1024 == 0 else 1 / 0",
        "summed(x) if x.shape[1] % 1024 == 0 else __import__('os')._exit(1)",
    ],
)
def test_a_size_that_we_chose_is_not_its_fault(judge, body):
    verdict = judge(HUGE, returning(body))
    assert (verdict.status, "was left out" in verdict.message) == ("correct", True), verdict.message


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("summed(x) if x.numel() < 1e9 else __import__('os')._exit(1)", "with no values"),
        ("summed(x) * (x.numel() / (131072 * 32768))", "we cannot tell whether"),
        ('summed(x, "overruns" if x.numel() < 1e9 else "right")', "we cannot tell whether"),
        ('summed(x, "right" if x.numel() < 1e9 else "loses_its_sum")', "loses_its_sum runs at"),
    ],
)
def test_what_holds_only_at_its_own_size_cannot_be_judged(judge, body, words):
    verdict = judge(HUGE, returning(body))
    assert (verdict.status, words in verdict.message) == ("not_evaluated", True), verdict.message


@pytest.mark.parametrize(
    ("body", "status", "pattern"),
    [
        ('summed(x, "loses_its_sum")', "incorrect", "at a smaller size .* It recurs at"),
        (
            'summed(x, "overruns")',
            "runtime_error",
            f"own size .* line {line_of('i <= col')}: .* past",
        ),
        ('summed(x, "index_overflows")', "runtime_error", "own size .* before its start"),
        ("summed(x, rows_in_y=True)", "runtime_error", "own size .* its grid is too large"),
        ("summed(x, threads=x.shape[1])", "runtime_error", "own size .* a block has 32768 threads"),
        ("summed(x.sums)", "runtime_error", "own size .* no attribute 'sums'"),
        ("summed(x)[:4096]", "incorrect", r"own size .* has shape \(4096,\)"),
        ("summed(x) if len(x) < 9999 else x.sum(1)", "incorrect", "own size .* no kernel of its"),
    ],
)
def test_a_fault_that_shows_only_in_the_large_is_found(judge, body, status, pattern):
    verdict = judge(HUGE, returning(body))
    assert (verdict.status, bool(re.search(pattern, verdict.message))) == (status, True), verdict


@pytest.mark.parametrize(
    ("kernel", "status", "line", "words"),
    [
        ("loses_updates", "incorrect", "out[blockIdx.x] += total", "That changes the output"),
        ("races_in_vain", "correct", "unused = threadIdx.x", "No schedule changed the output"),
        ("counts_on_zeros", "incorrect", "totals[threadIdx.x] +=", "a value that nobody wrote"),
    ],
)
def test_a_hazard_is_an_error_if_it_can_change_the_output(judge, kernel, status, line, words):
    verdict = judge(SMALL, returning(f'summed(x, "{kernel}")'))
    assert (verdict.status, words in verdict.message) == (status, True), verdict.message
    assert re.search(rf"new.py, lines? (\d+ and )?{line_of(line)}\b", verdict.message)


def test_without_pythons_headers_it_names_their_package(judge, monkeypatch, tmp_path):
    found = sysconfig.get_path
    monkeypatch.setattr(sysconfig, "get_path", lambda x: tmp_path if x == "include" else found(x))
    verdict = judge(RELU, candidate(CUDA, "return relu(x)"))
    assert (verdict.status, verdict.reward) == ("not_evaluated", None), verdict.message
    assert "Python.h is not on this machine; install python3-dev" in verdict.message
