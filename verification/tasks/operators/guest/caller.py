"""Calls a model when the judge says so. The reference and the candidate share every line of it."""

import mmap
import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from verification.tasks.operators.guest.channel import Data
from verification.tasks.operators.guest.device_timer import (
    DeviceTimer,
    flush_l2,
    give_the_host_a_lead,
)
from verification.tasks.operators.guest.models import restorer_of
from verification.tasks.operators.guest.tensors import filled, flattened, layout_of, span_of


class Caller:
    def __init__(self, arena_fd: int, device: str) -> None:
        self.device, self._models_by_size = device, dict[str, Data]()
        self.select("")
        self.held: list[Any] = []
        """What the judge may fetch."""
        self._spans: list[Any] = []
        """The inputs' memory; `_tensors` have their shapes too."""
        self._tensors: list[Any] = []
        self._arguments: list[Any] = []
        self._batch: list[Any] = []
        self._arena_fd, self._arena = arena_fd, mmap.mmap(-1, 1)
        torch.set_grad_enabled(False)
        torch.backends.cudnn.allow_tf32 = False  # Or float32 convolutions would be off by 1e-3.
        # Held now, before any candidate can replace them.
        self._synchronize = torch._C._cuda_synchronize if device == "cuda" else int
        self._clock = time.perf_counter

    def select(self, size: str) -> None:
        """The orders that follow concern the models of this size."""
        self.models = self._models_by_size.setdefault(size, {})

    def allow_tf32(self, in_products: bool = True) -> None:
        torch.backends.cudnn.allow_tf32 = True
        if in_products:
            torch.backends.cuda.matmul.allow_tf32 = True

    def open_gpu(self) -> Data:
        return {"free_bytes": torch.cuda.mem_get_info()[0]}

    def keep(self, name: str, model: Any, *, has_state: bool) -> None:
        """A model with state is put back as it is now, before every call."""
        self.models[name] = model
        self.models.setdefault("restorers", {})[name] = restorer_of(model) if has_state else int

    def stage(
        self,
        model: str,
        arguments: Any,
        layouts: list[Data],
        size: int,
        purpose: str,
        written: list[int],
        calls_twice: bool,
    ) -> None:
        """On a CPU the values arrive only after this, so no work can begin before the clock."""
        self.held, self.model_name, self._purpose = [], model, purpose
        self._outline, self._layouts = arguments, layouts
        self._written, self._calls_twice = written, calls_twice
        self.restore()
        self._map(size)
        views = (self._view(each["dtype"], each["offset"], each["span"]) for each in layouts)
        self._take([each.to(self.device) for each in views])
        if self.device == "cuda" and purpose == "time":
            flush_l2()
        self._synchronize()

    def go(self) -> Data:
        """It holds the outputs, then the inputs that are to be `written`."""
        model, inspects = self.models[self.model_name], self._purpose == "inspect"
        if (converted := self.converted(self._spans)) is not None:
            self._take(converted)
        before = [each.clone() for each in self._spans] if inspects or self._calls_twice else []
        timer = DeviceTimer()
        with self.watching(self._purpose), self._measured(timer):
            started = self._clock()
            returned = model(*self._arguments)
            self._synchronize()  # Every stream, and not only the current one.
            seconds = self._clock() - started
            second = self._call_again(model, returned, before) if self._calls_twice else None
        named = [(each, "") for each in flattened(second[0] if second else returned)]
        named += [(self._tensors[place], f"input {place}") for place in self._written]
        later = enumerate(flattened(second and second[1]))
        named += [(each, f"output {place} of a second call") for place, each in later]
        self.held = [each for each, _ in named]
        pairs = enumerate(zip(before, self._spans, strict=True)) if inspects else ()
        changed = [place for place, (old, new) in pairs if not _is_same(old, new)]
        self._spans = self._tensors = self._arguments = []  # The next call may have their memory.
        layouts = [layout_of(*each) for each in named]
        times = {"seconds": seconds, "device_seconds": timer.seconds}
        return {"layouts": layouts, "changed": changed, **times}

    def stage_batch(self, calls: int) -> None:
        """Each call gets its own copy of the staged inputs, as it may write to them."""
        copies = ([each.clone() for each in self._spans] for _ in range(calls))
        self._batch = [filled(self._outline, self._shaped(each)) for each in copies]
        self._spans = self._tensors = self._arguments = []
        self._synchronize()

    def run_batch(self, leads: int) -> None:
        """With no batch staged, this times the lead and the order itself."""
        give_the_host_a_lead(leads)
        while self._batch:
            self.models[self.model_name](*self._batch.pop())
        self._synchronize()

    def restore(self) -> None:
        for restore in self.models["restorers"].values():
            restore()

    def converted(self, tensors: list[Any]) -> list[Any] | None:
        """Other inputs to use in place of those that have arrived."""
        return None

    def fetch(self, offsets: list[int], size: int) -> None:
        if self.device == "cuda":  # A launch that never began is reported only by the next.
            torch.ones(1, device="cuda")
        self._map(size)
        for tensor, offset in zip(self.held, offsets, strict=True):
            dtype, span = layout_of(tensor)["dtype"], span_of(tensor)
            self._view(dtype, offset, span).copy_(tensor.as_strided((span,), (1,)))

    def watching(self, purpose: str) -> AbstractContextManager[object]:
        return nullcontext()

    def _take(self, spans: list[Any]) -> None:
        self._spans, self._tensors = spans, self._shaped(spans)
        self._arguments = filled(self._outline, self._tensors)

    def _shaped(self, spans: list[Any]) -> list[Any]:
        pairs = zip(spans, self._layouts, strict=True)
        return [span.as_strided(each["shape"], each["strides"]) for span, each in pairs]

    def _call_again(self, model: Any, returned: Any, spans: list[Any]) -> tuple[Any, Any]:
        """Only a second call shows whether the first has kept the right state."""
        first = [each.clone() for each in flattened(returned)]
        return first, model(*filled(self._outline, self._shaped([x.clone() for x in spans])))

    def _measured(self, timer: DeviceTimer) -> Any:
        if self._purpose == "trace":
            return timer.timing()
        is_wanted = self._purpose == "profile" and not torch.version.hip
        return torch.cuda.profiler.profile() if is_wanted else nullcontext()

    def _map(self, size: int) -> None:
        if size > len(self._arena):
            self._arena = mmap.mmap(self._arena_fd, size)
        if self.device == "cpu":  # Or the first call would pay for the page faults.
            torch.frombuffer(self._arena, dtype=torch.uint8)[:: mmap.PAGESIZE].sum()

    def _view(self, dtype: str, offset: int, span: int) -> Any:
        kind = getattr(torch, dtype)
        if not span:
            return torch.empty(0, dtype=kind)
        return torch.frombuffer(self._arena, dtype=kind, count=span, offset=offset)


def _is_same(old: Any, new: Any) -> bool:
    return bool(torch.equal(old.view(torch.uint8), new.view(torch.uint8)))
