"""Triton as on a GPU, except that the PTX of each kernel runs on the emulator."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
import triton
from triton.compiler import CompiledKernel
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError
from triton.runtime.jit import JITFunction

from verification.cuda.device_code.targets import Target
from verification.tasks.operators.guest.ahead_of_time import refusal_of, skip_hashing_triton
from verification.tasks.operators.guest.channel import (
    Channel,
    CompilerRefusalError,
    UnsupportedError,
)
from verification.tasks.operators.guest.emulators import Emulators
from verification.tasks.operators.guest.extensions import Watch
from verification.tasks.operators.guest.fake_cuda import StandInDriver
from verification.tasks.operators.guest.tensors import unobserved

_NUMBERS = {"i1": "i1", "u1": "u1", "fp16": "f2", "fp32": "f4", "f32": "f4", "fp64": "f8"}
_NUMBERS |= {f"{sign}{bits}": f"{sign}{bits // 8}" for sign in "iu" for bits in (8, 16, 32, 64)}
_MOST_THREADS, _REGISTERS = 1024, 65_536


class EmulatedTriton:
    def __init__(
        self, channel: Channel, emulators: Emulators, watch: Watch, configuration: Callable[[], int]
    ) -> None:
        """`configuration` says which of its configurations each autotuner is to choose."""
        self._channel, self._emulators = channel, emulators
        self._watch, self._configuration = watch, configuration
        self._ptx_by_cubin: dict[bytes, str] = {}

    def install(self, target: Target) -> None:
        driver = StandInDriver(target)
        driver.launcher_cls, driver.utils.load_binary = self._launcher_for, self._load
        triton.runtime.driver.set_active(driver)
        triton.knobs.runtime.interpret = False  # Whatever the candidate asks for later.
        skip_hashing_triton()
        for owner, name, replacement in (
            (CompiledKernel, "__init__", self._keep_ptx),
            (JITFunction, "_do_compile", self._compile),
            (Autotuner, "run", self._tune),
        ):
            setattr(owner, name, _wrapped(getattr(owner, name), replacement))

    def _keep_ptx(self, construct: Any, kernel: Any, /, *args: Any, **kwargs: Any) -> None:
        construct(kernel, *args, **kwargs)
        self._ptx_by_cubin[kernel.kernel] = kernel.asm["ptx"]

    def _compile(self, do_compile: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        self._channel.report({"compiling": True})
        try:
            with unobserved():
                return do_compile(function, *args, **kwargs)
        except CompilationError as error:
            raise CompilerRefusalError(refusal_of(function, error)) from error

    def _load(self, name: str, cubin: bytes, shared_bytes: int, device: int) -> tuple[Any, ...]:
        request = {"ptx": self._ptx_by_cubin[cubin], "shared_bytes": shared_bytes}
        built = self._channel.ask({"build": request})
        library = self._emulators.load(built["number"], built["emulator"])
        registers = built["registers"]
        threads = min(_MOST_THREADS, _REGISTERS // (-(-max(registers, 1) // 8) * 8))
        return library, library, registers, built["spill_bytes"] // 4, threads

    def _launcher_for(self, source: Any, metadata: Any) -> Callable[..., None]:
        def launch(x: int, y: int, z: int, _: int, library: Any, *rest: Any) -> None:
            arguments = rest[4:]
            # Triton adds two pointers to scratch memory, which few kernels use.
            values = [*_packed(tuple(source.signature.values()), arguments), bytes(8), bytes(8)]
            if metadata.global_scratch_size:
                raise UnsupportedError("the emulator does not support Triton's scratch memory")
            if x * y * z > 0:
                self._watch(lambda *_: _launch(library, metadata, (x, y, z), values), *arguments)

        return launch

    def _tune(self, run: Any, tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Any configuration could win on a GPU. The judge's choice does, after a trial launch."""
        every, wanted = tuner.configs, self._configuration()
        if len(every) < 2:
            return run(tuner, *args, **kwargs)
        if vars(tuner).get("wanted") != wanted:
            tuner.cache.clear()
        tuner.wanted, tuner.cache_results, tuner.do_bench = wanted, False, _launch_once
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        usable = type(tuner).prune_configs(tuner, kwargs)
        for skipped in range(len(usable)):
            chosen = usable[(wanted + skipped) % len(usable)]
            tuner.prune_configs = lambda _, chosen=chosen: [chosen]
            try:
                result = run(tuner, *args, **kwargs)
            except Exception as error:
                # The real one passes over those that cannot be compiled or launched.
                is_skipped = OutOfResources | PTXASError | CompileTimeAssertionFailure
                if skipped + 1 == len(usable) or not isinstance(
                    error.__cause__ or error, is_skipped
                ):
                    raise
                tuner.cache.clear()
            else:
                name = tuner.base_fn.__name__
                self._channel.report({"tuned": name, "of": len(usable), "with": _named(chosen)})
                return result
        return None


def _wrapped(original: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: replacement(original, *args, **kwargs)


def _launch_once(kernel_call: Callable[[], None], quantiles: Sequence[float]) -> list[float]:
    kernel_call()
    return [1.0] * len(quantiles)


def _named(config: Any) -> str:
    settings = config.kwargs | {"num_warps": config.num_warps, "num_stages": config.num_stages}
    return " ".join(f"{name}={value}" for name, value in settings.items())


def _packed(kind: Any, value: Any) -> Iterator[bytes]:
    if isinstance(kind, tuple):
        for each in zip(kind, value, strict=True):
            yield from _packed(*each)
    elif kind.startswith("*"):
        yield np.uint64(value.data_ptr() if hasattr(value, "data_ptr") else value or 0).tobytes()
    elif kind == "bf16":
        yield bytes(torch.tensor([value], dtype=torch.bfloat16).view(torch.uint8).tolist())
    elif kind in _NUMBERS:
        yield np.array(value).astype(_NUMBERS[kind]).tobytes()
    elif kind != "constexpr":
        raise UnsupportedError(f"the emulator does not support an argument of type {kind}")


def _launch(library: Any, metadata: Any, grid: Sequence[int], values: Sequence[bytes]) -> None:
    if error := library.launch_by_name(
        metadata.name.encode(),
        (ctypes.c_uint32 * 3)(*map(int, grid)),
        32 * metadata.num_warps,
        metadata.shared,
        metadata.num_ctas,
        bool(metadata.launch_cooperative_grid),
        (ctypes.c_char_p * len(values))(*(each.ljust(8, b"\0") for each in values)),
    ):
        raise RuntimeError(f"the launch of {metadata.name} fails with CUDA error {error}")
