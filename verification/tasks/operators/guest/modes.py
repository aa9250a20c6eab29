"""PyTorch's hook around each of its operations, and the way to step outside it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes


class DispatchMode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise its first use imports the compiler, which takes seconds."""
        return False


@contextmanager
def unobserved() -> Iterator[None]:
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield
