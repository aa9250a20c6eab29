"""How soon an operator is judged, and whether its times can be believed."""

import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib import resources
from pathlib import Path

import psutil

from benchmarks.commands import run_command
from benchmarks.figure import Figure
from benchmarks.product import KERNELFORGE, environment_for

_FUSED, _REPEATS = "gemm_bias_relu", 3
_SHIPPED = resources.files("verification.tasks.operators")
_PROBLEM = (_SHIPPED / "problems/gemm.py").read_text()
_PROBLEM = _PROBLEM.replace("M = 256\nK = 256\nN = 256", "M = 4096\nK = 8192\nN = 2048")
_TRITON = (_SHIPPED / "starters/gemm_triton.py").read_text()
_SOFTMAX_PROBLEM = (_SHIPPED / "problems/softmax.py").read_text().replace("= 64", "= 65536")
_SOFTMAX = (_SHIPPED / "starters/softmax_triton.py").read_text()
_CUDA = '''import torch
from torch.utils.cpp_extension import load_inline

source = """
#include <torch/extension.h>

__global__ void gemm(const float* a, const float* b, float* out, int m, int n, int k) {
    __shared__ float left[32][32], right[32][32];
    int i = threadIdx.y, j = threadIdx.x, row = blockIdx.y * 32 + i, column = blockIdx.x * 32 + j;
    float total = 0;
    for (int start = 0; start < k; start += 32) {
        left[i][j] = row < m && start + j < k ? a[row * k + start + j] : 0;
        right[i][j] = start + i < k && column < n ? b[(start + i) * n + column] : 0;
        __syncthreads();
        for (int step = 0; step < 32; step++) total += left[i][step] * right[step][j];
        __syncthreads();
    }
    if (row < m && column < n) out[row * n + column] = total;
}

torch::Tensor product(torch::Tensor a, torch::Tensor b) {
    TORCH_CHECK(a.is_cuda() && b.is_cuda(), "the inputs must be on the GPU");
    int m = a.size(0), k = a.size(1), n = b.size(1);
    auto out = torch::empty({m, n}, a.options());
    gemm<<<dim3((n + 31) / 32, (m + 31) / 32), dim3(32, 32)>>>(
        a.data_ptr<float>(), b.data_ptr<float>(), out.data_ptr<float>(), m, n, k);
    return out;
}
"""
declared = "torch::Tensor product(torch::Tensor a, torch::Tensor b);"
extension = load_inline("gemm", declared, source, functions=["product"])

class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        return extension.product(a, b)
'''


def measure_operators(home: Path) -> Iterator[Figure]:
    for title, problem_text, source, limit in (
        ("CUDA product", _PROBLEM, _CUDA, 45),
        ("Triton softmax", _SOFTMAX_PROBLEM, _SOFTMAX, 15),
        ("Triton product", _PROBLEM, _TRITON, 15),
    ):
        (problem := home / "problem.py").write_text(problem_text)
        runs = [_judge_anew(home, problem, source, number) for number in range(1 + _REPEATS)][1:]
        seconds, peaks = zip(*runs, strict=True)
        yield Figure(f"Judge a new {title}", statistics.median(seconds), limit)
        yield Figure("The same: its memory", max(peaks) / 2**30, 4, "GB")

    itself = json.loads(run_command(home, "baselines", _FUSED, "--json"))["against_itself"]
    yield Figure("The reference against itself: the interval's low end", itself["low"], 1.0001, "×")
    yield Figure("The same: its high end", itself["high"], 1, "×", more_is_better=True)

    best = str(home / "best.py")
    run_command(home, "optimize", _FUSED, "--seconds", "120", "--out", best)
    # Timed anew, as the best of several noisy results is too good on average.
    low, _ = json.loads(run_command(home, "eval", _FUSED, best, "--json"))["metrics"][
        "speedup_interval"
    ]
    yield Figure(f"optimize {_FUSED}: the speedup's low end", low, 1.05, "×", more_is_better=True)


def _judge_anew(home: Path, problem: Path, source: str, number: int) -> tuple[float, int]:
    """The seconds, and the most memory of all its processes. New names leave nothing cached."""
    (solution := home / "solution.py").write_text(re.sub("gemm|softmax", rf"\g<0>{number}", source))
    command = [*map(str, (KERNELFORGE, "eval", problem, solution))]
    started, peak = time.monotonic(), 0
    with psutil.Popen(command, env=environment_for(home), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.2)
    assert process.returncode == 0
    return time.monotonic() - started, peak
