"""Mends bfloat16 in Triton's interpreter, which does its arithmetic on the bits as integers."""

from typing import Any

import numpy as np
import triton.language as tl
from triton._C.libtriton import ir
from triton.runtime import interpreter

from verification.tasks.operators.arrays import dtype_named
from verification.tasks.operators.guest.channel import UnsupportedError

_BFLOAT16, _BITS = "bfloat16", np.dtype(np.uint16)


def mend_bfloat16() -> None:
    """It gets a NumPy type that knows its arithmetic, and rounds as a GPU does."""
    builder, handle = interpreter.InterpreterBuilder, interpreter.TensorHandle
    numpy_type, cast, convert = (
        interpreter._get_np_dtype,
        builder.cast_impl,
        builder.create_fp_to_fp,
    )
    add_up, dot, atomic = interpreter.ReduceOps.sum, builder.create_dot, builder.create_atomic_rmw
    native = interpreter._interpreter
    load, store = native.load, native.store

    def mended_type(kind: Any) -> Any:
        return dtype_named(_BFLOAT16) if kind.scalar == tl.bfloat16 else numpy_type(kind)

    def mended_cast(self: Any, source: Any, kind: Any) -> Any:
        if tl.bfloat16 not in (source.dtype.scalar, kind.scalar):
            return cast(self, source, kind)
        return handle(source.data.astype(np.float32).astype(mended_type(kind)), kind.scalar)

    def mended_conversion(self: Any, source: Any, kind: Any, rounding: Any) -> Any:
        is_plain = not (source.dtype.scalar.is_fp8() or kind.scalar.is_fp8())
        if is_plain and kind.scalar == tl.bfloat16 and rounding != ir.ROUNDING_MODE.RTZ:
            return mended_cast(self, source, kind)
        return convert(self, source, kind, rounding)

    def mended_sum(self: Any, tensor: Any) -> Any:
        """NumPy would add one by one, and round each time. A GPU adds in a tree."""
        if tensor.dtype != tl.bfloat16:
            return add_up(self, tensor)
        total = tensor.handle.data.astype(np.float32).sum(self.axis, keepdims=self.keep_dims)
        return self.to_tensor(total.astype(dtype_named(_BFLOAT16)), tensor.dtype)

    def mended_dot(self: Any, *operands: Any) -> Any:
        widened = (
            mended_cast(self, each, tl.float32) if each.dtype.scalar == tl.bfloat16 else each
            for each in operands[:2]
        )
        return dot(self, *widened, *operands[2:])

    def mended_load(pointers: Any, mask: Any, other: Any, kind: Any) -> Any:
        """The native part knows only NumPy's own types."""
        if not _is_bfloat16(kind):
            return load(pointers, mask, other, kind)
        return load(pointers, mask, other.view(_BITS), _BITS).view(kind)

    def mended_store(pointers: Any, values: Any, mask: Any) -> Any:
        return store(pointers, values.view(_BITS) if _is_bfloat16(values.dtype) else values, mask)

    def refusing_atomic(self: Any, operation: Any, pointers: Any, value: Any, *rest: Any) -> Any:
        if value.dtype.scalar == tl.bfloat16:
            raise UnsupportedError("Triton's interpreter has no atomics on bfloat16")
        return atomic(self, operation, pointers, value, *rest)

    interpreter._get_np_dtype, interpreter.ReduceOps.sum = mended_type, mended_sum
    builder.cast_impl, builder.create_fp_to_fp = mended_cast, mended_conversion
    builder.create_dot, builder.create_atomic_rmw = mended_dot, refusing_atomic
    native.load, native.store = mended_load, mended_store


def _is_bfloat16(kind: Any) -> bool:
    return str(np.dtype(kind).type.__name__) == _BFLOAT16
