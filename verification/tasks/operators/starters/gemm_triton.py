import torch
import triton
import triton.language as tl
from torch import nn

TILE_M = 128  # tunable: 32, 64, 128, 256
TILE_N = 128  # tunable: 32, 64, 128, 256
TILE_K = 32  # tunable: 16, 32, 64
WARPS = 8  # tunable: 2, 4, 8


@triton.jit
def gemm(a, b, out, M, N, K, TM: tl.constexpr, TN: tl.constexpr, TK: tl.constexpr):
    rows = tl.program_id(0) * TM + tl.arange(0, TM)[:, None]
    columns = tl.program_id(1) * TN + tl.arange(0, TN)[None, :]
    total = tl.zeros((TM, TN), tl.float32)
    for start in range(0, K, TK):
        k = start + tl.arange(0, TK)
        left = tl.load(a + rows * K + k[None, :], (rows < M) & (k[None, :] < K), other=0.0)
        right = tl.load(b + k[:, None] * N + columns, (k[:, None] < K) & (columns < N), other=0.0)
        # For float32 the default is TF32, which is outside the tolerance.
        total = tl.dot(left, right, total, input_precision="ieee")
    tl.store(out + rows * N + columns, total, (rows < M) & (columns < N))


class ModelNew(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        (M, K), N = a.shape, b.shape[1]
        out = a.new_empty(M, N)
        grid = triton.cdiv(M, TILE_M), triton.cdiv(N, TILE_N)
        gemm[grid](a, b, out, M, N, K, TILE_M, TILE_N, TILE_K, num_warps=WARPS)
        return out
