import torch
import triton
import triton.language as tl


@triton.jit
def add_one(x, out):
    places = tl.arange(0, 256)
    tl.store(out + places, tl.load(x + places) + 1)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        out = torch.empty_like(x)
        add_one[(1,)](x, out)
        return out
