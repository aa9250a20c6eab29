import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

# It takes addresses, as PyTorch's own headers would take ten times as long to compile.
SOURCE = r"""
#include <pybind11/pybind11.h>

#include <algorithm>
#include <cmath>

constexpr int LANES = 8;  // tunable: 4, 8, 16

void softmax(size_t x_at, size_t out_at, long rows, long columns) {
#pragma omp parallel for
    for (long row = 0; row < rows; row++) {
        auto x = (float*)x_at + row * columns, out = (float*)out_at + row * columns;
        float top = x[0], total = 0;
#pragma omp simd simdlen(LANES) reduction(max : top)
        for (long j = 0; j < columns; j++) top = std::max(top, x[j]);
#pragma omp simd simdlen(LANES) reduction(+ : total)
        for (long j = 0; j < columns; j++) total += out[j] = std::exp(x[j] - top);
        for (long j = 0; j < columns; j++) out[j] /= total;
    }
}
"""

extension = load_inline(
    "softmax",
    SOURCE,
    functions="softmax",
    extra_cflags=["-O3", "-march=native", "-fopenmp", "-ffast-math"],
    extra_ldflags=["-fopenmp"],
    no_implicit_headers=True,
    with_pytorch_error_handling=False,
)


class ModelNew(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        extension.softmax(x.data_ptr(), out.data_ptr(), *x.shape)
        return out
