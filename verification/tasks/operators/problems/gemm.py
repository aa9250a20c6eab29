import torch
from torch import nn

M = 256
K = 256
N = 256


class Model(nn.Module):
    """A matrix product in single precision."""

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a @ b


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(M, K), torch.randn(K, N)]
