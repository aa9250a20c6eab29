import torch
import triton
import triton.language as tl
from torch import nn

WARPS = 8  # tunable: 1, 2, 4, 8, 16


@triton.jit
def layer_norm(x, scale, shift, out, columns, epsilon, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    places, inside = tl.program_id(0) * columns + column, column < columns
    row = tl.load(x + places, inside, other=0.0)
    centred = tl.where(inside, row - tl.sum(row) / columns, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / columns + epsilon)
    result = normal * tl.load(scale + column, inside) + tl.load(shift + column, inside)
    tl.store(out + places, result, inside)


class ModelNew(nn.Module):
    def __init__(self, columns: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(columns)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        out, norm = torch.empty_like(x), self.norm
        rows, columns = x.shape
        block = triton.next_power_of_2(columns)
        layer_norm[(rows,)](
            x, norm.weight, norm.bias, out, columns, norm.eps, block, num_warps=WARPS
        )
        return out
