"""Tensors on the judge's side, as NumPy arrays. What a guest says of them is checked here."""

import functools
import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_ALIGNMENT, _CHUNK = 256, 2**16


@dataclass(frozen=True)
class Layout:
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    """They count elements, not bytes."""
    address: int | None
    """Where it lies in the guest's memory. None if it is on a GPU."""
    name: str = ""
    """An output has none: it is known by its place."""

    @classmethod
    def read(cls, data: Any) -> "Layout":
        """Raises `ValueError`."""
        match data:
            case {"dtype": str(dtype), "shape": list(shape), "strides": list(strides)}:
                numbers = [*shape, *strides, data.get("address") or 0]
                is_sound = all(type(each) is int and 0 <= each < 2**63 for each in numbers)
                if is_sound and len(shape) == len(strides):
                    name = str(data.get("name", ""))
                    return cls(dtype, tuple(shape), tuple(strides), data.get("address"), name)
        raise ValueError("this is no tensor's layout")

    @property
    def kind(self) -> np.dtype[Any]:
        return dtype_named(self.dtype)

    @property
    def span(self) -> int:
        steps = zip(self.shape, self.strides, strict=True)
        return 1 + sum((size - 1) * stride for size, stride in steps) if self.elements else 0

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.span * self.kind.itemsize


@dataclass(frozen=True)
class Tensor:
    layout: Layout
    content: memoryview

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.content).digest()

    @property
    def values(self) -> NDArray[Any]:
        layout = self.layout
        strides = [each * layout.kind.itemsize for each in layout.strides]
        return np.ndarray(layout.shape, layout.kind, self.content, strides=strides)


def chunks_of(*tensors: Tensor) -> Iterator[tuple[NDArray[Any], ...]]:
    """The values of tensors of one shape, side by side and row by row, in flat pieces."""
    arrays = [each.values for each in tensors]
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    for chunks in np.nditer(arrays, flags, order="C", buffersize=_CHUNK):
        yield chunks if isinstance(chunks, tuple) else (chunks,)


def offsets_for(layouts: Sequence[Layout], start: int = 0) -> tuple[list[int], int]:
    """One after another, and where the last ends."""
    offsets, end = [], _ALIGNMENT * start
    for layout in layouts:
        offsets.append(end)
        end += _ALIGNMENT * (layout.size // _ALIGNMENT + 1)
    return offsets, end + _ALIGNMENT


@functools.cache
def dtype_named(name: str) -> np.dtype[Any]:
    if name in np.sctypeDict:
        return np.dtype(name)

    import ml_dtypes  # It takes half a second.

    return np.dtype(getattr(ml_dtypes, name, name))
