import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

# It takes addresses, as PyTorch's own headers would take ten times as long to compile.
SOURCE = r"""
#include <pybind11/pybind11.h>

#include <algorithm>
#include <cmath>

constexpr int LANES = 8;    // tunable: 4, 8, 16
constexpr int ROWS = 4;     // tunable: 2, 4, 8
constexpr int VECTORS = 2;  // tunable: 1, 2, 4
constexpr int COLUMNS = LANES * VECTORS;

using Vector = float __attribute__((vector_size(4 * LANES), aligned(4)));

// The whole tile stays in registers, from its bias to its ReLU.
static void tile(const float* x, const float* weight, const float* bias, float* out, int n, int k) {
    Vector total[ROWS][VECTORS];
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < VECTORS; j++) total[i][j] = ((const Vector*)bias)[j];
    for (int step = 0; step < k; step++, weight += n)
        for (int i = 0; i < ROWS; i++)
            for (int j = 0; j < VECTORS; j++)
                total[i][j] += x[i * k + step] * ((const Vector*)weight)[j];
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < VECTORS; j++)
            ((Vector*)(out + i * n))[j] = total[i][j] > 0 ? total[i][j] : 0;
}

void fused(size_t x_at, size_t weight_at, size_t bias_at, size_t out_at, long m, int n, int k) {
    auto x = (float*)x_at, weight = (float*)weight_at, bias = (float*)bias_at, out = (float*)out_at;
#pragma omp parallel for
    for (long row = 0; row < m; row += ROWS) {
        int done = 0;
        for (; row + ROWS <= m && done + COLUMNS <= n; done += COLUMNS)
            tile(x + row * k, weight + done, bias + done, out + row * n + done, n, k);
        for (long i = row; i < std::min(row + ROWS, m); i++)
            for (int j = done; j < n; j++) {
                float total = bias[j];
                for (int step = 0; step < k; step++)
                    total += x[i * k + step] * weight[step * n + j];
                out[i * n + j] = std::max(total, 0.f);
            }
    }
}
"""

extension = load_inline(
    "fused",
    SOURCE,
    functions="fused",
    extra_cflags=["-O3", "-march=native", "-fopenmp"],
    extra_ldflags=["-fopenmp"],
    no_implicit_headers=True,
    with_pytorch_error_handling=False,
)


class ModelNew(nn.Module):
    def __init__(self, features: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(features, outputs))
        self.bias = nn.Parameter(torch.empty(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        (M, K), N = x.shape, len(self.bias)
        out = x.new_empty(M, N)
        tensors = x.contiguous(), self.weight, self.bias, out
        extension.fused(*(each.data_ptr() for each in tensors), M, N, K)
        return out
