"""Adds up what a model would take in memory and in arithmetic, from its operations' shapes."""

import math
import weakref
from typing import Any

import torch

from verification.tasks.operators.guest.channel import Data
from verification.tasks.operators.guest.tensors import (
    ALLOCATIONS,
    DispatchMode,
    span_of,
    tensors_in,
)

_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "dot"}
_WITHOUT_A_KERNEL, _FILLS = ("_unsafe_view", "lift_fresh", "detach"), ("zero_", "fill_")


class Tally(DispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.totals: Data = {"peak": 0, "elements": 0, "products": 0, "shapes": []}
        self._live: weakref.WeakSet[Any] = weakref.WeakSet()

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, totals = operation(*args, **kwargs or {}), self.totals
        made = list(tensors_in(result))
        self._live.update(each.untyped_storage() for each in made)
        totals["peak"] = max(totals["peak"], sum(each.nbytes() for each in self._live))
        totals["shapes"] += (each.shape for each in made)
        if made and not operation.is_view:
            totals["elements"] += made[0].numel()
            totals["products"] += _products(operation.__name__.partition(".")[0], args, made[0])
        return result


class LibraryWork(DispatchMode):
    """The bytes and the arithmetic of each of PyTorch's own operations."""

    def __init__(self) -> None:
        super().__init__()
        self.reports: list[Data] = []

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = operation(*args, **kwargs or {}), operation.__name__.partition(".")[0]
        made = list(tensors_in(result))
        is_free = operation.is_view or name in (*ALLOCATIONS, *_WITHOUT_A_KERNEL)
        if made and not is_free and operation.namespace in ("aten", "prims"):
            given = [] if name.endswith("_like") or name in _FILLS else tensors_in([args, kwargs])
            size = sum(min(x.numel(), span_of(x)) * x.element_size() for x in (*given, *made))
            flop = _flop(name, args, made[0])
            self.reports.append({"operation": name, "count": 1, "bytes": size, "flop": flop})
        return result


def _flop(name: str, args: Any, result: Any) -> dict[str, int]:
    """By unit. On tensor cores, TF32 counts double. cuDNN uses it unless it is told not to."""
    flop = 2 * _products(name, args, result)
    if name.startswith("_scaled_dot_product"):
        flop = 4 * args[0].numel() * args[1].shape[-2]
    uses_tf32 = name == "convolution" or torch.backends.cuda.matmul.fp32_precision == "tf32"
    if "pool" in name or (result.element_size() > 2 and not uses_tf32):
        return {"fp32": flop}
    return {"tensor cores": flop * max(1, result.element_size() // 2)}


def _products(name: str, args: Any, result: Any) -> int:
    """A value of a pooling window counts as one too."""
    if name in _PRODUCTS:
        return int(result.numel() * args[-2].shape[-1])
    if name == "convolution":
        signal, weight, is_transposed = args[0], args[1], args[6]
        return int((signal if is_transposed else result).numel() * math.prod(weight.shape[1:]))
    is_pooling = name.startswith(("max_pool", "avg_pool"))
    return int(result.numel() * math.prod(args[1])) if is_pooling else 0
