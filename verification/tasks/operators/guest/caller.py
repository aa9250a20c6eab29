"""Calls a model when the judge says so. The reference and the candidate share every line of it."""

import mmap
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from verification.tasks.operators.guest.channel import Data
from verification.tasks.operators.guest.tensors import filled, flattened, layout_of, span_of

_FLUSHED_BYTES = 256 * 2**20


class Caller:
    def __init__(self, arena_fd: int, device: str) -> None:
        self.device, self.models = device, dict[str, Any]()
        self.held: list[Any] = []
        """What the judge may fetch."""
        self._arena_fd, self._arena = arena_fd, mmap.mmap(-1, 1)
        torch.set_grad_enabled(False)
        torch.backends.cudnn.allow_tf32 = False  # Or float32 convolutions would be off by 1e-3.
        # Held now, before any candidate can replace them.
        self._synchronize = torch._C._cuda_synchronize if device == "cuda" else int
        self._clock = time.perf_counter

    def stage(
        self, model: str, arguments: Any, layouts: list[Data], size: int, purpose: str
    ) -> None:
        """On a CPU the values arrive only after this, so no work can begin before the clock."""
        self.held, self._model, self._purpose = [], self.models[model], purpose
        self._map(size)
        views = (self._view(each["dtype"], each["offset"], each["span"]) for each in layouts)
        tensors = [
            view.to(self.device).as_strided(each["shape"], each["strides"])
            for view, each in zip(views, layouts, strict=True)
        ]
        self._arguments = filled(arguments, tensors)
        if self.device == "cuda" and purpose == "time":
            torch.zeros(_FLUSHED_BYTES, dtype=torch.uint8, device="cuda")
        self._synchronize()

    def go(self) -> Data:
        with self.watching(self._purpose), self._profiled():
            started = self._clock()
            returned = self._model(*self._arguments)
            self._synchronize()  # Every stream, and not only the current one.
            seconds = self._clock() - started
        self.held = list(flattened(returned))
        return {"layouts": [*map(layout_of, self.held)], "seconds": seconds}

    def fetch(self, offsets: list[int], size: int) -> None:
        if self.device == "cuda":  # A launch that never began is reported only by the next.
            torch.ones(1, device="cuda")
        self._map(size)
        for tensor, offset in zip(self.held, offsets, strict=True):
            dtype, span = layout_of(tensor)["dtype"], span_of(tensor)
            self._view(dtype, offset, span).copy_(tensor.as_strided((span,), (1,)))

    def watching(self, purpose: str) -> AbstractContextManager[object]:
        return nullcontext()

    def _profiled(self) -> Any:
        is_wanted = self._purpose == "profile" and not torch.version.hip
        return torch.cuda.profiler.profile() if is_wanted else nullcontext()

    def _map(self, size: int) -> None:
        if size > len(self._arena):
            self._arena = mmap.mmap(self._arena_fd, size)
        # Or the first call would pay for the page faults.
        torch.frombuffer(self._arena, dtype=torch.uint8)[:: mmap.PAGESIZE].sum()

    def _view(self, dtype: str, offset: int, span: int) -> Any:
        kind = getattr(torch, dtype)
        if not span:
            return torch.empty(0, dtype=kind)
        return torch.frombuffer(self._arena, dtype=kind, count=span, offset=offset)
