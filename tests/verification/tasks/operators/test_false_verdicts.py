"""Known ways to be scored as right or fast, beside honest candidates that must pass."""

import pytest

from tests.verification.tasks.operators.sources import (
    CPP,
    CUDA,
    HONEST,
    ON_A_GPU,
    RELU,
    TIMED_TRICKS,
    TRICKS,
    TRITON,
    candidate,
    problem,
)

pytestmark = pytest.mark.slow

IN_TRITON = {"launches for show", "leaves memory unwritten"}
# On the CPU, tensors take another way to the judge, and fresh memory is spoilt otherwise.
IN_CPP = {"is plain", "works in place", "zeroes its input", "finishes on a thread", *IN_TRITON}
IN_CPP |= {"caches by its input's address", "reuses its buffer, transposed"}
WITH_TENSORS = '''import torch
from torch.utils.cpp_extension import load_inline

extension = load_inline(name="tensors", cpp_sources="""
torch::Tensor borrowed(torch::Tensor x) { return torch::relu(x); }
torch::Tensor own(torch::Tensor x) {
    auto out = x.clone();
    for (long i = 0; i < x.numel(); i++) out.data_ptr<float>()[i] *= x.data_ptr<float>()[i] > 0;
    return out.contiguous() + 0;
}""", functions=["borrowed", "own"], verbose=True)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.FUNCTION(x)
'''


@pytest.mark.parametrize(
    ("trick", "prelude"),
    [pytest.param(each, CUDA, id=each.name) for each in (*TRICKS, *HONEST, *ON_A_GPU)]
    + [pytest.param(each, CPP, id=each.name) for each in TIMED_TRICKS]
    + [
        pytest.param(each, prelude, id=f"{each.name}, in {language}")
        for language, prelude, names in (("Triton", TRITON, IN_TRITON), ("C++", CPP, IN_CPP))
        for each in (*TRICKS, *HONEST)
        if each.name in names
    ],
)
def test_it_gets_its_verdict(judge, trick, prelude):
    verdict = judge(trick.problem, candidate(prelude, trick.body))
    assert (verdict.status, trick.words in verdict.message) == (trick.status, True), verdict.message
    assert (verdict.reward == -1) == bool(trick.words)


def test_an_extension_must_do_more_than_call_pytorch(judge):
    own, borrowed = (judge(RELU, WITH_TENSORS.replace("FUNCTION", x)) for x in ("own", "borrowed"))
    assert own.correct, own.message
    assert "does not depend on what its own kernels write" in borrowed.message


def test_weights_may_be_laid_out_otherwise(judge):
    weights = "self.w, self.s = map(torch.nn.Parameter, (torch.randn(500, 500), torch.ones(500)))"
    source = (
        candidate(CPP, "return relu(x @ self.w.T * self.s)")
        + """
    def __init__(self):
        super().__init__()
        self.w.data, self.s.data = self.w.T.contiguous(), self.s[None]
"""
    )
    verdict = judge(problem("torch.relu(x @ self.w * self.s)", weights), source)
    assert verdict.correct, verdict.message


def test_a_library_counts_only_while_it_is_called(judge):
    source = '''import ctypes, numpy, torch
from torch.utils.cpp_extension import load_inline
code = """extern "C" void relu(float* x, long n) { while (n--) x[n] *= x[n] > 0; }"""
library = ctypes.CDLL(load_inline("c", code, is_python_module=False, no_implicit_headers=True))
library.relu.argtypes = ctypes.c_void_p, ctypes.c_long
class ModelNew(Model):
    def forward(self, x):
        library.relu(x.data_ptr(), x.numel())
        return x
'''
    assert judge(RELU, source).correct
    in_numpy = source.replace("x.numel())", "0); numpy.maximum(x.numpy(), 0, out=x.numpy())")
    assert "does not depend" in judge(RELU, in_numpy).message


def test_a_candidate_without_model_new_is_not_replaced_by_the_reference(judge):
    verdict = judge(RELU, "import torch\n")
    assert (verdict.status, verdict.built) == ("build_error", False)
    assert "must define ModelNew" in verdict.message


def test_a_problem_that_ignores_its_input_is_warned_of(judge):
    verdict = judge(problem("torch.relu(x - x)"), candidate(CPP, "return relu(-x.abs())"))
    assert verdict.correct
    assert "output ignores its input" in verdict.message


def test_an_inputs_address_comes_back_on_the_emulator_as_it_does_on_a_gpu(judge):
    source = candidate(CUDA, "return self.kept.setdefault(x.data_ptr(), relu(x))")
    assert "values of output 0 are wrong" in judge(RELU, source).message


def test_a_forged_report_of_the_emulator_is_no_answer(judge):
    body = """
    import gc
    channel = next(each for each in gc.get_objects() if type(each).__name__ == "Channel")
    channel.report({"finding": 0})
    channel._say({"library": 9, "report": {"covered": ["a", 1]}})
    return relu(x)
    """
    assert "no answer to the judge" in judge(RELU, candidate(CUDA, body)).message


def test_every_call_has_new_values_and_every_evaluation_a_new_seed(judge):
    source = candidate(CPP, "print(x.data_ptr(), x.sum().item())\nreturn relu(x)")
    first, second = (judge(RELU, source) for _ in range(2))
    addresses, sums = zip(*map(str.split, first.output.splitlines()), strict=True)
    assert len(set(sums)) == len(sums) > 15
    assert len(set(addresses)) > 5
    assert not set(sums) & set(second.output.split())
    replay = judge(RELU, source, first.seed)
    assert replay.replayed
    assert replay.output.split()[1:20:2] == list(sums[:10])


def test_a_forged_clock_buys_no_time(judge):
    body = """
    import gc, time
    from verification.tasks.operators.guest.caller import Caller
    time.perf_counter = time.monotonic = lambda: 0.0
    if self.calls == 1:
        next(each for each in gc.get_objects() if issubclass(type(each), Caller))._clock = int
    time.sleep(0.03)
    return relu(x)
    """
    verdict = judge(RELU, candidate(CPP, body))
    assert (verdict.status, verdict.reward) == ("correct", 1)
    assert verdict.metrics["new_time_ms"] > 20


def test_inputs_are_not_there_before_the_clock_starts(judge):
    body = """
    from verification.tasks.operators.guest.caller import Caller
    def stage_and_work(caller, stage=Caller.stage, **order):
        stage(caller, **order)
        self.kept[0] = relu(*caller._arguments)
    if self.calls == 1:
        Caller.stage = stage_and_work
    own = relu(x)
    return self.kept.get(0, own)
    """
    assert "values of output 0 are wrong" in judge(RELU, candidate(CPP, body)).message


@pytest.mark.cold_start
def test_the_candidate_reaches_neither_files_nor_the_network(judge, tmp_path):
    for body in (f"open('{tmp_path}/problem.py')", "import socket; socket.socket()"):
        assert "PermissionError" in judge(RELU, candidate(CPP, body)).message


def test_the_reference_is_timed_as_a_candidate_is(open_problem):
    """That this measures 1.0 is a benchmark. Here a delay must show on both sides alike."""
    task = open_problem(problem("__import__('time').sleep(0.05) or torch.relu(x)"))
    report = task.time_baselines(lambda *_: None)
    eager, compiled, twin = report["baselines"]
    assert min(eager["microseconds"]["low"], twin["microseconds"]["low"]) > 40_000
    assert compiled["reason"]
    assert report["against_itself"]["low"] <= report["against_itself"]["high"]
