import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

KERNEL = r"""
#include <cuda_runtime.h>

constexpr int TILE = 16;  // tunable: 8, 16, 32

__global__ void __launch_bounds__(TILE * TILE)
fused(const float* x, const float* weight, const float* bias, float* out, int m, int n, int k) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int i = threadIdx.y, j = threadIdx.x;
    int row = blockIdx.y * TILE + i, column = blockIdx.x * TILE + j;
    float total = 0;
    for (int start = 0; start < k; start += TILE) {
        left[i][j] = row < m && start + j < k ? x[row * k + start + j] : 0;
        right[i][j] = start + i < k && column < n ? weight[(start + i) * n + column] : 0;
        __syncthreads();
        for (int step = 0; step < TILE; step++) total += left[i][step] * right[step][j];
        __syncthreads();
    }
    if (row < m && column < n) out[row * n + column] = fmaxf(total + bias[column], 0);
}

void launch(size_t x, size_t weight, size_t bias, size_t out, int m, int n, int k) {
    dim3 blocks((n + TILE - 1) / TILE, (m + TILE - 1) / TILE), threads(TILE, TILE);
    fused<<<blocks, threads>>>((float*)x, (float*)weight, (float*)bias, (float*)out, m, n, k);
}
"""
BINDING = """
#include <pybind11/pybind11.h>

void launch(size_t x, size_t weight, size_t bias, size_t out, int m, int n, int k);
"""

extension = load_inline(
    "fused",
    BINDING,
    KERNEL,
    functions="launch",
    extra_cuda_cflags=["-O3"],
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
        extension.launch(*(each.data_ptr() for each in tensors), M, N, K)
        return out
