"""Each language, with all that this machine can do for it."""

import pytest

from tests.verification.tasks.operators.sources import CPP, RELU, TRITON, candidate, problem
from verification.core.candidate import Candidate
from verification.cuda.toolchain import ToolchainError
from verification.tasks.operators.device_code import find_hip_compiler
from verification.tasks.operators.task import OperatorTask

pytestmark = pytest.mark.slow

AS_ON_A_GPU = """import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

DEVICE = triton.runtime.driver.active.get_active_torch_device()

@triton.autotune([triton.Config({"BLOCK": size}) for size in (256, 1024)], key=["n"])
@triton.jit
def squash(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, libdevice.tanh(tl.load(x + i, i < n)), i < n)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        x = x.cuda().to("cuda:0")
        assert x.is_cuda and x.device.type == "cuda" and torch.cuda.is_available()
        out = torch.empty(x.shape, device=DEVICE)
        with torch.cuda.device(x.device):
            squash[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, out, x.numel())
        torch.cuda.synchronize()
        return out
"""
TANH = problem("torch.tanh(x)", inputs="torch.randn(8, 500, device='cuda')")


def line_of(source, text):
    return source[: source.index(text)].count("\n") + 1


@pytest.mark.parametrize(
    ("name", "arch"),
    [
        ("gemm_bf16", "sm_90"),
        ("gemm_bias_relu", "gfx950"),
        ("softmax", "sm_90"),
        ("layer_norm", "sm_80"),
    ],
)
def test_triton_starters_are_checked_and_compiled_but_never_timed(open_problem, name, arch):
    sizes = {"M": "150", "K": "48", "N": "136"} if "gemm" in name else {"ROWS": "5"}
    task = open_problem(name, arch=arch, set=",".join(map("=".join, sizes.items())))
    verdict = task.evaluate(task.starters()["Triton"])
    metrics = verdict.metrics
    device = "interpreter" if arch.startswith("gfx") else "emulator"
    assert (verdict.status, verdict.device, verdict.reward) == ("correct", device, 1), verdict
    assert all(f"{name}={value}" in verdict.message.split(". ")[0] for name, value in sizes.items())
    assert (metrics["speedup"], metrics["new_time_ms"], metrics["arch"]) == (None, None, arch)
    assert verdict.pac.samples >= 5
    assert verdict.pac.epsilon >= 1 - 0.01 ** (1 / verdict.pac.samples)
    assert metrics["set"] == sizes
    (kernel,) = metrics["kernels"]
    assert kernel["registers"] > 0
    assert kernel["shared_bytes"] < kernel["shared_limit_bytes"]
    assert kernel["matrix_instructions"] > 0 or name != "gemm_bf16"


def test_bfloat16_arithmetic_is_real_in_the_interpreter(judge):
    halves = problem("x * x - x", inputs="torch.randn(8, 500).bfloat16()")
    source = candidate(TRITON, "return relu(x)").replace(
        "tl.store(out + i, tl.maximum(tl.load(x + i, i < n), floor)",
        "v = tl.load(x + i, i < n)\n    tl.store(out + i, v * v - v",
    )
    verdict = judge(halves, source, arch="gfx942")
    assert (verdict.status, verdict.metrics["max_diff"]) == ("correct", 0), verdict.message
    wrong = source.replace("* v - v", "* v + v")
    assert judge(halves, wrong, arch="gfx942").status == "incorrect"


def test_code_that_expects_a_gpu_runs_and_every_config_is_checked(judge):
    verdict = judge(TANH, AS_ON_A_GPU, epsilon=0.2)
    assert verdict.correct, verdict.message
    assert (verdict.pac.samples, len(verdict.metrics["kernels"])) == (21, 2)
    assert [each.split()[0] for each in verdict.metrics["configurations"]["squash"]] == [
        "BLOCK=256",
        "BLOCK=1024",
    ]
    only_the_first_works = AS_ON_A_GPU.replace("tl.program_id(0) * BLOCK", "tl.program_id(0) * 256")
    assert "squash ran with BLOCK=1024" in judge(TANH, only_the_first_works).message


def test_a_load_in_tritons_spare_threads_is_no_race_but_one_between_programs_is(judge):
    narrow = TRITON.replace("1024", "32")
    verdict = judge(RELU, candidate(narrow, "y = x.clone()\nreturn relu(y, y)"))
    assert (verdict.status, verdict.metrics["warnings"]) == ("correct", []), verdict.message
    adds = "tl.store(out, tl.load(out) + tl.sum(tl.load(x + i, i < n, 0.0)))"
    racy = TRITON.replace(
        "tl.store(out + i, tl.maximum(tl.load(x + i, i < n), floor), i < n)", adds
    )
    verdict = judge(problem("x.sum()"), candidate(racy, "return relu(x, x.new_zeros(()))"))
    assert verdict.status == "incorrect"
    assert f"new.py, line {line_of(racy, adds)}: in clamp" in verdict.message


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("floor), i < n)", "floor))", "runtime_error", "out of bounds, at offset 16"),
        ("tl.arange(0, BLOCK)", "tl.arange(0, 1000)", "build_error", "power of 2"),
        ("tl.maximum(", "tl.math.no_such(", "build_error", "no_such"),
    ],
)
def test_a_fault_in_a_triton_kernel_has_its_line(judge, old, new, status, words):
    source = candidate(TRITON, "return relu(x)").replace(old, new)
    verdict = judge(RELU, source)
    assert (verdict.status, words in verdict.message) == (status, True), verdict.message
    assert verdict.counterexample == {"file": "new.py", "line": line_of(source, new)}


@pytest.mark.cold_start
def test_the_interpreter_takes_over_what_the_emulator_lacks(judge):
    described = "tl.make_tensor_descriptor(x, [n], [1], [BLOCK]).load([tl.program_id(0) * BLOCK])"
    source = candidate(TRITON, "return relu(x)").replace("tl.load(x + i, i < n)", described)
    source += "triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8))\n"
    verdict = judge(RELU, source)
    assert (verdict.status, verdict.device) == ("correct", "interpreter"), verdict.message
    assert "Not emulated: the emulator does not support" in verdict.message


def test_what_the_interpreter_lacks_is_not_the_candidates_fault(judge):
    verdict = judge(TANH, AS_ON_A_GPU.replace("libdevice.tanh", "libdevice.lgamma"), arch="gfx942")
    assert (verdict.status, verdict.reward) == ("not_evaluated", None)


def test_the_fused_kernel_is_timed_against_both_rivals(open_problem):
    task = open_problem("gemm_bias_relu", against="both", set="M=67,N=45")
    verdict = task.evaluate(task.starters()["C++ for the CPU"])
    metrics = verdict.metrics
    assert (verdict.status, verdict.device) == ("correct", "cpu"), verdict.message
    assert all(metrics[name] is not None for name in (*OperatorTask.reported, "compile_time_ms"))
    assert [each["name"] for each in metrics["baselines"]] == ["eager", "torch.compile"]
    low, high = metrics["speedup_interval"]
    assert low <= metrics["speedup"] <= high


@pytest.mark.parametrize(
    "name", [pytest.param("gemm", marks=pytest.mark.cold_start), "softmax", "layer_norm"]
)
def test_the_other_cpp_starters_are_correct(open_problem, name):
    task = open_problem(name)
    verdict = task.evaluate(next(iter(task.starters().values())))
    assert (verdict.status, verdict.device) == ("correct", "cpu"), verdict.message


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("[i], floor)", "[i], flor)", "build_error", "line 6: "),
        ("return relu(x)", "return extension.clamp(8, 8, 9, 0.0)", "runtime_error", "signal 11"),
        ("return relu(x)", "while True: pass", "timeout", "more than 3 s"),
    ],
)
def test_a_fault_in_cpp_is_named(judge, old, new, status, words):
    verdict = judge(RELU, candidate(CPP, "return relu(x)").replace(old, new), call_seconds=3)
    assert (verdict.status, words in verdict.message) == (status, True), verdict.message


@pytest.mark.parametrize(("title", "arch"), [("CUDA", "sm_90"), ("HIP", "gfx942")])
def test_cuda_runs_and_hip_compiles_without_their_gpus(open_problem, title, arch):
    if title == "HIP":
        try:
            find_hip_compiler()
        except ToolchainError as error:
            pytest.skip(str(error))
    task = open_problem("gemm_bias_relu", set="M=40,N=24")
    starter = task.starters()[title]
    verdict = task.evaluate(starter)
    status = "correct" if title == "CUDA" else "not_evaluated"
    assert (verdict.status, verdict.built) == (status, True), verdict.message
    assert (verdict.metrics["arch"], verdict.metrics["kernels"][0]["shared_bytes"]) == (arch, 2048)

    broken = task.evaluate(Candidate.of("new.py", starter.text.replace("fmaxf(", "fmixf(")))
    assert (broken.status, broken.reward) == ("build_error", -1)
    assert broken.counterexample["line"] == line_of(starter.text, "fmaxf(")
    header, words = {"HIP": ("kittens.cuh", "HIPKITTENS"), "CUDA": ("cudnn_ops.h", "cudnn_ops")}[
        title
    ]
    needy = starter.text.replace("constexpr int TILE", f'#include "{header}"\nconstexpr int TILE')
    verdict = task.evaluate(Candidate.of("new.py", needy))
    assert (verdict.status, words in verdict.message) == ("not_evaluated", True), verdict.message
