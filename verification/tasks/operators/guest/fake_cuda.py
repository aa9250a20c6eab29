"""Lets code that was written for a GPU run where there is none."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from verification.cuda.device_code.targets import Target
from verification.tasks.operators.guest.channel import UnsupportedError

# Few, so that the programs of a persistent kernel each take several tiles.
_FEW_MULTIPROCESSORS = 4


class Redirection(TorchFunctionMode):  # type: ignore[misc]
    """What is sent to `cuda` goes to the device. With `lies`, tensors say that they are there."""

    def __init__(
        self, device: str, *, lies: bool = False, is_there: Callable[[Any], bool] | None = None
    ) -> None:
        super().__init__()
        self._device, self._is_there = device, is_there
        self._answers = {"device": torch.device("cuda", 0)} if lies else {}

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name == "__get__" and function.__self__.__name__ in self._answers:
            return self._answers[function.__self__.__name__]
        if name == "cuda":
            return self._arrived(args[0])
        if name == "device":
            return function(*args, **kwargs or {})
        moved = {key: self._moved(each) for key, each in (kwargs or {}).items()}
        result = function(*map(self._moved, args), **moved)
        is_sent = any(self._moved(each) is not each for each in (*args, *(kwargs or {}).values()))
        return self._arrived(result) if is_sent and isinstance(result, torch.Tensor) else result

    def _arrived(self, tensor: Any) -> Any:
        return tensor.clone() if self._is_there and not self._is_there(tensor) else tensor

    def _moved(self, argument: Any) -> Any:
        is_name = isinstance(argument, str | torch.device)
        return self._device if is_name and re.fullmatch(r"cuda(:\d+)?", str(argument)) else argument


class StandIn(SimpleNamespace):
    """To ask it for more than it has is no fault of the candidate's."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        raise UnsupportedError(f"it asks for {name}, which needs a real GPU")


class _Properties(StandIn):
    multi_processor_count = _FEW_MULTIPROCESSORS


def report_multiprocessors(count: int) -> None:
    """0 stands for the usual few."""
    _Properties.multi_processor_count = count or _FEW_MULTIPROCESSORS


class StandInDriver(StandIn):
    """All that Triton asks of a driver in order to compile, and what launchers usually ask."""

    def __init__(self, target: Target) -> None:
        self._target = target
        properties = {
            "max_shared_mem": target.shared_bytes_a_block,
            "max_num_regs": 65_536,
            "warpSize": target.warp_size,
        }
        self.utils = StandIn(
            get_device_properties=lambda _: (
                properties | {"multiprocessor_count": _Properties.multi_processor_count}
            )
        )

    def get_current_target(self) -> Any:
        from triton.backends.compiler import GPUTarget

        target = self._target
        backend, arch = ("hip", target.name) if target.is_amd else ("cuda", int(target.name[3:]))
        return GPUTarget(backend, arch, target.warp_size)

    def get_active_torch_device(self) -> Any:
        return torch.device("cuda", 0)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0


def pretend_to_have(target: Target, is_there: Callable[[Any], bool] | None = None) -> None:
    """A tensor that is not there yet is copied when it is sent to the device."""
    major, minor = (9, 4) if target.is_amd else map(int, target.name[3:])
    properties = _Properties(
        name=target.example,
        major=major,
        minor=minor,
        warp_size=target.warp_size,
        shared_memory_per_block=48 * 1024,
        shared_memory_per_block_optin=target.shared_bytes_a_block,
    )
    # All work is done at once, so there is nothing to wait for.
    waits = ("synchronize", "wait_stream", "wait_event", "record", "wait")
    stream = StandIn(cuda_stream=0, **dict.fromkeys(waits, lambda *_: None))
    answers = {
        "is_available": True,
        "device_count": 1,
        "current_device": 0,
        "get_device_capability": (major, minor),
        "get_device_properties": properties,
        "get_device_name": target.example,
        **dict.fromkeys(("current_stream", "default_stream"), stream),
        **dict.fromkeys(("synchronize", "set_device", "empty_cache", "_sleep")),
        **dict.fromkeys(("device", "stream"), nullcontext()),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    for name in ("Stream", "Event"):  # Classes, since annotations name them.
        setattr(torch.cuda, name, type(name, (), {"__new__": lambda *_, **__: stream}))
    torch.autocast.__enter__ = _refusing_cuda(torch.autocast.__enter__)
    torch.cuda._lazy_init = lambda: StandIn().CUDA
    torch.Tensor.is_cuda = True  # Also within a custom operator, where modes are off.
    Redirection("cpu", lies=True, is_there=is_there).__enter__()


def _refusing_cuda(enter: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def checked(autocast: Any) -> Any:
        if autocast.device == "cuda" and autocast._enabled:
            raise UnsupportedError("torch.autocast for CUDA needs a real GPU")
        return enter(autocast)

    return checked
