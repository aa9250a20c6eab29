import torch
from torch import nn

ROWS = 64
COLUMNS = 4000


class Model(nn.Module):
    """A softmax over each row."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.softmax(x, dim=1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(ROWS, COLUMNS)]
