"""Watches a candidate's call: it spoils fresh memory, and can spoil what the own kernels write.

A write is a kernel's own if it happens during that kernel's call, and not in one of PyTorch's
operations. So an extension that only hands the work back to PyTorch has written nothing.
"""

import gc
import itertools
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch

from verification.tasks.operators.guest.tensors import (
    ALLOCATIONS,
    DispatchMode,
    tensors_in,
    unobserved,
)

_POISON = 0xFF  # Not a number, in every floating-point type.
_LARGEST_NOISE = 1e3


class Poisoner(DispatchMode):
    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **kwargs or {})
        if operation.__name__.partition(".")[0] in ALLOCATIONS:
            _bytes(result.untyped_storage()).fill_(1 if result.dtype == torch.bool else _POISON)
        return result


class Corrupter(Poisoner):
    """If the output is right in spite of it, the kernels are for show."""

    def __init__(self, lone_values: dict[int, bytes], is_unbacked: Callable[[Any], bool]) -> None:
        """It adds to `lone_values`: what each write of one value was when it was first seen."""
        super().__init__()
        self._is_unbacked = is_unbacked
        self._dtypes: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()
        self._before: dict[Any, Any] | None = None
        """Each storage's bytes as PyTorch left them. None outside an own kernel's call."""
        self._lone_values, self._lone_writes = lone_values, itertools.count()
        # A buffer from an earlier call may be kept anywhere, and be passed as a bare address.
        self._note(
            [each for each in gc.get_objects() if type(each) in (torch.Tensor, torch.nn.Parameter)]
        )

    def __torch_dispatch__(self, operation: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        used = self._note([args, kwargs])
        self._spoil(used)
        result = super().__torch_dispatch__(operation, _, args, kwargs)
        touched = [*used, *self._note(result)]
        if operation.namespace in ("aten", "prims"):
            self._remember(touched)
        return result

    def around(self, kernel: Callable[[], Any], arguments: Any) -> Any:
        if self._before is not None:
            return kernel()
        with unobserved():
            self._note(arguments)
            self._before = {}
            self._remember(list(self._dtypes))
        try:
            result = kernel()
            with unobserved():
                self._note(result)
                self._spoil(list(self._dtypes))
            return result
        finally:
            self._before = None

    def _note(self, value: Any) -> list[Any]:
        strided = (each for each in tensors_in(value) if each.layout == torch.strided)
        every = {each.untyped_storage(): each.dtype for each in strided if not each.is_meta}
        found = {each: every[each] for each in every if not self._is_unbacked(each)}
        self._dtypes.update(found)
        return list(found)

    def _remember(self, storages: Iterable[Any]) -> None:
        if self._before is not None:
            self._before |= {each: _bytes(each).clone() for each in storages}

    def _spoil(self, storages: Iterable[Any]) -> None:
        if self._before is None:
            return
        for storage in storages:
            now, before, dtype = _bytes(storage), self._before.get(storage), self._dtypes[storage]
            now = now[: len(now) - len(now) % dtype.itemsize]
            is_known = before is not None and before.shape == now.shape
            changed = now != before if is_known else torch.ones_like(now, dtype=torch.bool)
            if changed.any() and not self._is_trivial(storage, now, dtype):
                _scramble(now.view(dtype), changed.view(-1, dtype.itemsize).any(1))
                self._remember([storage])

    def _is_trivial(self, storage: Any, content: Any, dtype: Any) -> bool:
        """One value throughout, the same lone value for other inputs, or a plain copy."""
        elements = content.view(-1, dtype.itemsize)
        others = (
            each
            for other, each in (self._before or {}).items()
            if other is not storage and each.device == content.device
        )
        is_constant = bool((elements == elements[0]).all())
        if len(elements) == 1:
            value = bytes(content.tolist())
            is_constant = self._lone_values.setdefault(next(self._lone_writes), value) == value
        return is_constant or any(torch.equal(content, each) for each in others)


def _scramble(values: Any, written: Any) -> None:
    """Finite, as a NaN would get through a product with zero. Indices stay in range."""
    if values.is_floating_point() or values.is_complex():
        old = values.to(torch.promote_types(values.dtype, torch.float32))
        size = 1 + old[written].abs().nan_to_num(0).max().clamp(max=_LARGEST_NOISE)
        values.copy_(torch.where(written, size * torch.randn_like(old), old))
    else:
        values[written] = (values[written] == 0).to(values.dtype)


def _bytes(storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
