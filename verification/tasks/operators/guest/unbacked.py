"""Runs a model at a size that would not fit: a large tensor gets addresses, but no values."""

from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from verification.tasks.operators.guest.channel import UnsupportedError
from verification.tasks.operators.guest.emulators import Allocator
from verification.tasks.operators.guest.tensors import ALLOCATIONS, DispatchMode, tensors_in

_MOST_COMPUTED_ELEMENTS = 2**16


class Unbacked(DispatchMode):
    """Small tensors are really computed, since they may hold sizes and offsets."""

    def __init__(self, allocator: Allocator) -> None:
        super().__init__()
        self._allocator = allocator

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operation is torch.ops.aten.lift_fresh.default:  # It was filled from Python's numbers.
            return self._marked(args[0], is_unbacked=False)
        is_own = operation.namespace not in ("aten", "prims")
        if is_own or operation.is_view or operation.__name__.partition(".")[0] in ALLOCATIONS:
            return operation(*args, **kwargs)
        with torch._C.DisableTorchFunction():
            return self._run(operation, args, kwargs)

    def _run(self, operation: Any, args: Any, kwargs: Any) -> Any:
        given = list(tensors_in([args, kwargs]))
        overwrites = operation.__name__.startswith(("zero_", "fill_", "copy_"))
        is_known = not any(map(self._is_unbacked, given[overwrites:]))
        twins = {id(each): _on_meta(each) for each in given}
        try:
            meta_args, meta_kwargs = tree_map_only(
                torch.Tensor, lambda each: twins[id(each)], (args, kwargs)
            )
            meta_kwargs |= {"device": "meta"} if "device" in kwargs else {}
            result = operation(*meta_args, **meta_kwargs)
        except RuntimeError as error:
            if not is_known:
                raise UnsupportedError(f"{operation} needs values: {error}"[:200]) from None
            result = None
        sizes = (each.numel() for each in tensors_in([given, result]))
        if is_known and max(sizes, default=0) <= _MOST_COMPUTED_ELEMENTS:
            return self._marked(operation(*args, **kwargs), is_unbacked=False)
        originals = {id(twins[id(each)]): each for each in given}

        def placed(each: Any) -> Any:
            if id(each) in originals:
                return originals[id(each)]
            return torch.empty_strided(each.shape, each.stride(), dtype=each.dtype)

        result = tree_map_only(torch.Tensor, placed, result)
        is_view = operation.__name__.startswith("_unsafe_view")
        return operation(*args, **kwargs) if is_view else self._marked(result, is_unbacked=True)

    def _is_unbacked(self, tensor: Any) -> bool:
        return self._allocator.is_unbacked(tensor.untyped_storage())

    def _marked(self, result: Any, *, is_unbacked: bool) -> Any:
        for each in tensors_in(result):
            storage = each.untyped_storage()
            if is_unbacked or each.numel() * each.element_size() == storage.nbytes():
                self._allocator.set_unbacked(storage, is_unbacked=is_unbacked)
        return result


class NoReadingUnbacked(TorchFunctionMode):  # type: ignore[misc]
    """These functions read a tensor's memory with no operation that `Unbacked` would see."""

    def __init__(self, allocator: Allocator) -> None:
        super().__init__()
        self._allocator = allocator

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        reads = getattr(function, "__name__", "") in ("tolist", "numpy", "__array__")
        if reads and self._allocator.is_unbacked(args[0].untyped_storage()):
            raise UnsupportedError(f"{function.__name__} needs values")
        return function(*args, **kwargs or {})


def _on_meta(tensor: Any) -> Any:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")
