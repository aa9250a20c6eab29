import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

# It takes addresses, as PyTorch's own headers would take ten times as long to compile.
SOURCE = r"""
#include <pybind11/pybind11.h>

#include <algorithm>
#include <cmath>

constexpr int DEPTH = 64;  // tunable: 16, 32, 64, 128, 256
constexpr int ROWS = 8;    // tunable: 1, 4, 8, 32

void gemm(size_t a_at, size_t b_at, size_t out_at, long m, long n, long k) {
    auto a = (float*)a_at, b = (float*)b_at, out = (float*)out_at;
#pragma omp parallel for
    for (long top = 0; top < m; top += ROWS) {
        long bottom = std::min(top + ROWS, m);
        std::fill(out + top * n, out + bottom * n, 0.f);
        for (long start = 0; start < k; start += DEPTH)
            for (long i = top; i < bottom; i++)
                for (long step = start; step < std::min(start + DEPTH, k); step++) {
#pragma omp simd
                    for (long j = 0; j < n; j++)
                        out[i * n + j] += a[i * k + step] * b[step * n + j];
                }
    }
}
"""

extension = load_inline(
    "gemm",
    SOURCE,
    functions="gemm",
    extra_cflags=["-O3", "-march=native", "-fopenmp"],
    extra_ldflags=["-fopenmp"],
    no_implicit_headers=True,
    with_pytorch_error_handling=False,
)


class ModelNew(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        (M, K), N = a.shape, b.shape[1]
        out = a.new_empty(M, N)
        extension.gemm(a.data_ptr(), b.data_ptr(), out.data_ptr(), M, N, K)
        return out
