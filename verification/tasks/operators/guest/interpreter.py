"""Triton's interpreter, with what it lacks: bounds, autotuning, libdevice and a sense of time."""

import itertools
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import triton
from triton.language.extra import libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.runtime import interpreter
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import InterpreterError

from verification.cuda.device_code.targets import Target
from verification.tasks.operators.guest.bfloat16 import mend_bfloat16
from verification.tasks.operators.guest.channel import UnsupportedError
from verification.tasks.operators.guest.fake_cuda import StandIn, StandInDriver
from verification.tasks.operators.guest.tensors import tensors_in, unobserved

_NUMPY_NAMES = "exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan sinh cosh tanh floor ceil"
_LIBDEVICE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in [*_NUMPY_NAMES.split(), "trunc", "rint", "abs"]},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2", "tanh")},
    "pow": np.power,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
}
_SECONDS_BEFORE_JUDGING_PACE = 2


def prepare(target: Target, seconds: float) -> Any:
    """Returns the class of kernels. A launch that would take more than `seconds` is given up."""
    triton.runtime.driver.set_active(StandInDriver(target))
    mend_bfloat16()
    _fill_libdevice()
    _take_turns_among_configs()
    _Launches(seconds).install()
    return interpreter.InterpretedFunction


class _Launches:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._started = seconds, 0.0
        self._buffers: list[tuple[int, int]] | None = []
        """None once a kernel makes pointers of its own, which could lead anywhere."""
        self._patched: dict[int, Any] = {}

    def install(self) -> None:
        builder, launch = interpreter.interpreter_builder, interpreter.InterpretedFunction.run
        interpreter.InterpretedFunction.run = lambda *args, **kw: self._launch(launch, *args, **kw)
        interpreter._patch_lang = partial(self._patch_once, interpreter._patch_lang)
        checks: dict[str, Callable[..., None]] = {
            "create_masked_load": lambda at, mask, *_: self._check("reads", at, mask),
            "create_masked_store": lambda at, _, mask, *__: self._check("writes", at, mask),
            "create_atomic_rmw": lambda _, at, __, mask, *___: self._check("writes", at, mask),
            "create_int_to_ptr": lambda *_: setattr(self, "_buffers", None),
            "set_grid_idx": self._keep_pace,
        }
        for name, before in checks.items():
            setattr(builder, name, _after(before, getattr(builder, name)))

    def _launch(self, launch: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("warmup"):  # A launcher may size its grid by these.
            return StandIn(n_regs=32, n_spills=0, metadata=StandIn(shared=1024), _init_handles=int)
        with unobserved(), np.errstate(all="ignore"):
            given = [getattr(each, "base", each) for each in (*args, *kwargs.values())]
            storages = (each.untyped_storage() for each in tensors_in(given))
            self._buffers = [
                (each.data_ptr(), each.data_ptr() + each.nbytes()) for each in storages
            ]
            self._started = time.monotonic()
            self._patched.clear()
            try:
                return launch(*args, **kwargs)
            except InterpreterError as error:
                cause: BaseException = error
                while isinstance(cause, InterpreterError) and cause.__cause__:
                    cause = cause.__cause__
                if isinstance(cause, OutOfBoundsError | AssertionError):
                    raise cause from None
                # If it is the kernel's fault, the real compiler will say so.
                raise UnsupportedError(f"Triton's interpreter cannot run it: {cause!r}") from cause

    def _patch_once(self, patch: Callable[[Any], Any], function: Any) -> Any:
        """It would patch the whole language anew at every call of `tl.sum` and the like."""
        module = id(function.__globals__)
        if module not in self._patched:
            self._patched[module] = patch(function)
        return self._patched[module]

    def _check(self, does: str, pointers: Any, mask: Any) -> None:
        addresses = pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)]
        if self._buffers is None or not addresses.size:
            return
        low, high = int(addresses.min()), int(addresses.max())
        if any(start <= low and high < end for start, end in self._buffers):
            return
        inside = [(start <= addresses) & (addresses < end) for start, end in self._buffers]
        if not np.any(inside, axis=0).all():
            program = interpreter.interpreter_builder.grid_idx
            raise OutOfBoundsError(
                f"program {program} {does} outside its tensors; is a mask missing?"
            )

    def _keep_pace(self, *place: int) -> None:
        grid, spent = interpreter.interpreter_builder.grid_dim, time.monotonic() - self._started
        if spent > _SECONDS_BEFORE_JUDGING_PACE and any(place):
            needed = spent * math.prod(grid) / int(np.ravel_multi_index(place, grid))
            if needed > self._seconds:
                raise UnsupportedError(
                    f"one launch would take {needed:,.0f} s in Triton's interpreter. Make the "
                    "problem smaller with --set NAME=VALUE, or raise --call-seconds"
                )


class OutOfBoundsError(Exception):
    pass


def _after(before: Callable[..., None], method: Callable[..., Any]) -> Callable[..., Any]:
    def both(*args: Any, **kwargs: Any) -> Any:
        before(*args)
        return method(*args, **kwargs)

    return both


def _take_turns_among_configs() -> None:
    """A GPU might choose any of them, so each call checks the next."""
    run = Autotuner.run

    def with_the_next(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        tuner.nargs, every = dict(zip(tuner.arg_names, args, strict=False)), tuner.configs
        usable = tuner.prune_configs(kwargs) if every[1:] else every
        turns = vars(tuner).setdefault("turns", itertools.count())
        try:
            for left in reversed(range(len(usable))):
                tuner.configs = [usable[next(turns) % len(usable)]]
                try:
                    return run(tuner, *args, **kwargs)
                except AssertionError:  # The real tuner skips one that a static_assert refuses.
                    if not left:
                        raise
        finally:
            tuner.configs = every

    Autotuner.run = with_the_next


def _fill_libdevice() -> None:
    def on_tensors(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            tensors = [*map(interpreter.interpreter_semantic.to_tensor, arguments)]
            widest = max(tensors, key=lambda each: each.handle.data.size)
            result = function(*(each.handle.data for each in tensors))
            handle = interpreter.TensorHandle(result.astype(widest.handle.data.dtype), widest.dtype)
            return triton.language.tensor(handle, widest.type)

        return call

    for name, function in _LIBDEVICE.items():
        for module in (libdevice, cuda_libdevice):
            setattr(module, name, on_tensors(function))
