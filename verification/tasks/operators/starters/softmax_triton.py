import torch
import triton
import triton.language as tl
from torch import nn

WARPS = 8  # tunable: 1, 2, 4, 8, 16


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    places = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(x + places, inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + places, powers / tl.sum(powers), inside)


class ModelNew(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(x)
        rows, columns = x.shape
        softmax[(rows,)](x, out, columns, triton.next_power_of_2(columns), num_warps=WARPS)
        return out
