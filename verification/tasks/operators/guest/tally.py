"""Adds up what a model would take in memory and in arithmetic, from its operations' shapes."""

import math
import weakref
from typing import Any

from verification.tasks.operators.guest.channel import Data
from verification.tasks.operators.guest.tensors import DispatchMode, tensors_in

_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "dot"}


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


def _products(name: str, args: Any, result: Any) -> int:
    """A value of a pooling window counts as one too."""
    if name in _PRODUCTS:
        return int(result.numel() * args[-2].shape[-1])
    if name == "convolution":
        signal, weight, is_transposed = args[0], args[1], args[6]
        return int((signal if is_transposed else result).numel() * math.prod(weight.shape[1:]))
    is_pooling = name.startswith(("max_pool", "avg_pool"))
    return int(result.numel() * math.prod(args[1])) if is_pooling else 0
