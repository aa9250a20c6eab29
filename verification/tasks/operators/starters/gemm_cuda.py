import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

KERNEL = r"""
#include <cuda_runtime.h>

// A block has 16 x 16 threads, and each thread has ROWS x COLUMNS sums.
constexpr int ROWS = 1;     // tunable: 1, 2, 4, 8
constexpr int COLUMNS = 1;  // tunable: 1, 2, 4, 8
constexpr int DEPTH = 4;    // tunable: 4, 8, 16, 32
constexpr int SIDE = 16, HEIGHT = SIDE * ROWS, WIDTH = SIDE * COLUMNS;

__global__ void __launch_bounds__(SIDE * SIDE)
gemm(const float* __restrict__ a, const float* __restrict__ b, float* out, int m, int n, int k) {
    __shared__ float left[HEIGHT][DEPTH + 4], right[DEPTH][WIDTH];
    int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * HEIGHT, side = blockIdx.x * WIDTH;
    float sums[ROWS][COLUMNS] = {};
    for (int start = 0; start < k; start += DEPTH) {
#pragma unroll
        for (int first = 0; first < HEIGHT * DEPTH; first += SIDE * SIDE) {
            int at = first + y * SIDE + x, i = at / DEPTH, j = at % DEPTH;
            bool is_inside = top + i < m && start + j < k;
            if (i < HEIGHT) left[i][j] = is_inside ? a[(long)(top + i) * k + start + j] : 0;
        }
#pragma unroll
        for (int first = 0; first < DEPTH * WIDTH; first += SIDE * SIDE) {
            int at = first + y * SIDE + x, i = at / WIDTH, j = at % WIDTH;
            bool is_inside = start + i < k && side + j < n;
            if (i < DEPTH) right[i][j] = is_inside ? b[(long)(start + i) * n + side + j] : 0;
        }
        __syncthreads();
#pragma unroll 4
        for (int step = 0; step < DEPTH; step++)
            for (int i = 0; i < ROWS; i++)
                for (int j = 0; j < COLUMNS; j++)
                    sums[i][j] += left[y + SIDE * i][step] * right[step][x + SIDE * j];
        __syncthreads();
    }
    for (int i = 0; i < ROWS; i++)
        for (int j = 0; j < COLUMNS; j++) {
            int row = top + y + SIDE * i, column = side + x + SIDE * j;
            if (row < m && column < n) out[(long)row * n + column] = sums[i][j];
        }
}

void launch(size_t a, size_t b, size_t out, int m, int n, int k) {
    dim3 blocks((n + WIDTH - 1) / WIDTH, (m + HEIGHT - 1) / HEIGHT), threads(SIDE, SIDE);
    gemm<<<blocks, threads>>>((float*)a, (float*)b, (float*)out, m, n, k);
}
"""
BINDING = """
#include <pybind11/pybind11.h>

void launch(size_t a, size_t b, size_t out, int m, int n, int k);
"""

extension = load_inline(
    "gemm",
    BINDING,
    KERNEL,
    functions="launch",
    extra_cuda_cflags=["-O3"],
    no_implicit_headers=True,
    with_pytorch_error_handling=False,
)


class ModelNew(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        (M, K), N = a.shape, b.shape[1]
        tensors = a.contiguous(), b.contiguous(), a.new_empty(M, N)
        extension.launch(*(each.data_ptr() for each in tensors), M, N, K)
        return tensors[-1]
