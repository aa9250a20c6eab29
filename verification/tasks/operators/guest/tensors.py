"""Tensors as the judge sees them, and PyTorch's hook around each operation on them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

from verification.tasks.operators.guest.channel import Data

ALLOCATIONS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_MOST_SPARSE = 2


def flattened(value: Any) -> Iterator[Any]:
    """A model's outputs as plain tensors. A subclass could put its work off until it is read."""
    if type(value) in _PLAIN_TYPES:
        is_dense = span_of(value) <= _MOST_SPARSE * value.numel()
        yield (value if is_dense else value.contiguous()).resolve_conj().resolve_neg()
    elif isinstance(value, bool | int | float):
        yield torch.tensor(value)
    elif isinstance(value, tuple | list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from flattened(each)
    elif value is not None:
        raise TypeError(f"an output must be a plain torch.Tensor, not {type(value).__name__}")


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(each)


def layout_of(tensor: Any, name: str = "") -> Data:
    return {
        "name": name,
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "shape": tensor.shape,
        "strides": tensor.stride(),
        "address": tensor.data_ptr() if tensor.is_cpu else None,
    }


def span_of(tensor: Any) -> int:
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0


def outline(value: Any, tensors: list[Any]) -> Any:
    """Arguments as JSON data. Their tensors are added to the list, and named by their place.

    A view travels as its whole base, so it keeps its strides, its alignment and its overlaps.
    """
    if isinstance(value, torch.Tensor):
        base = value._base
        is_view = base is not None and base.dtype == value.dtype and not value.is_conj()
        whole = base if is_view else value
        if not any(each is whole for each in tensors):
            tensors.append(whole)
        place = next(place for place, each in enumerate(tensors) if each is whole)
        view = value.shape, value.stride(), value.storage_offset() - whole.storage_offset()
        return {"tensor": place, "view": view if is_view else None}
    if isinstance(value, dict):
        return {"dict": {key: outline(each, tensors) for key, each in value.items()}}
    if isinstance(value, tuple | list):
        kind = "list" if isinstance(value, list) else "tuple"
        return {kind: [outline(each, tensors) for each in value]}
    if hasattr(value, "item"):  # One of NumPy's numbers.
        value = value.item()
    if not isinstance(value, bool | int | float | str | None):
        raise TypeError(f"an input must be a tensor, a number or text, not {type(value).__name__}")
    return value


def filled(outlined: Any, tensors: list[Any]) -> Any:
    match outlined:
        case {"tensor": place, "view": view}:
            return tensors[place].as_strided(*view) if view else tensors[place]
        case {"dict": entries}:
            return {key: filled(each, tensors) for key, each in entries.items()}
        case {"list": items} | {"tuple": items}:
            return (list if "list" in outlined else tuple)(filled(each, tensors) for each in items)
    return outlined


class DispatchMode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise its first use imports the compiler, which takes seconds."""
        return False


@contextmanager
def unobserved() -> Iterator[None]:
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield
