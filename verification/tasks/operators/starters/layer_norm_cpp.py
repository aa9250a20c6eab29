import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

# It takes addresses, as PyTorch's own headers would take ten times as long to compile.
SOURCE = r"""
#include <pybind11/pybind11.h>

#include <algorithm>
#include <cmath>

constexpr int LANES = 8;  // tunable: 4, 8, 16

void layer_norm(size_t x_at, size_t scale_at, size_t shift_at, size_t out_at, long rows,
                long columns, float epsilon) {
    auto scale = (float*)scale_at, shift = (float*)shift_at;
#pragma omp parallel for
    for (long row = 0; row < rows; row++) {
        auto x = (float*)x_at + row * columns, out = (float*)out_at + row * columns;
        float mean = 0, spread = 0;
#pragma omp simd simdlen(LANES) reduction(+ : mean)
        for (long j = 0; j < columns; j++) mean += x[j];
        mean /= columns;
#pragma omp simd simdlen(LANES) reduction(+ : spread)
        for (long j = 0; j < columns; j++) spread += (x[j] - mean) * (x[j] - mean);
        float factor = 1 / std::sqrt(spread / columns + epsilon);
#pragma omp simd simdlen(LANES)
        for (long j = 0; j < columns; j++) out[j] = (x[j] - mean) * factor * scale[j] + shift[j];
    }
}
"""

extension = load_inline(
    "layer_norm",
    SOURCE,
    functions="layer_norm",
    extra_cflags=["-O3", "-march=native", "-fopenmp"],
    extra_ldflags=["-fopenmp"],
    no_implicit_headers=True,
    with_pytorch_error_handling=False,
)


class ModelNew(nn.Module):
    def __init__(self, columns: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(columns)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        out, norm = torch.empty_like(x), self.norm
        tensors = x, norm.weight, norm.bias, out
        extension.layer_norm(*(each.data_ptr() for each in tensors), *x.shape, norm.eps)
        return out
