import torch
from torch import nn

M = 2048
K = 64
N = 512


class Model(nn.Module):
    """A matrix product, a bias and a ReLU. Eager PyTorch passes over the result three times."""

    def __init__(self, features: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(features, outputs) / features**0.5)
        self.bias = nn.Parameter(torch.randn(outputs))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x @ self.weight + self.bias)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(M, K)]


def get_init_inputs() -> list[int]:
    return [K, N]
