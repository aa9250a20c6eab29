"""The emulators that this process has loaded, and the allocator that shows them its tensors."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from verification.tasks.operators.guest.channel import Channel

_WORD = ctypes.c_uint64


class Allocator:
    """Every tensor that is made from now on is one that kernels can reach."""

    def __init__(self, path: str) -> None:
        self._library = library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
        library.is_allocated.restype = library.is_unbacked.restype = ctypes.c_bool
        library.install_allocator()

    def holds(self, tensor: Any) -> bool:
        """Not if it shares the memory of a NumPy array, for instance."""
        return not tensor.numel() or self._library.is_allocated(_WORD(tensor.data_ptr()))

    def is_unbacked(self, storage: Any) -> bool:
        return bool(self._library.is_unbacked(_WORD(storage.data_ptr())))

    def set_unbacked(self, storage: Any, *, is_unbacked: bool) -> None:
        self._library.set_unbacked(_WORD(storage.data_ptr()), is_unbacked)

    def reuse_addresses(self) -> None:
        self._library.reuse_addresses()

    @contextmanager
    def allocating_unbacked(self) -> Iterator[None]:
        self._library.allocate_unbacked(1)
        try:
            yield
        finally:
            self._library.allocate_unbacked(0)


class Emulators:
    """They report straight to the judge, so nothing is lost if host code then ends the process."""

    def __init__(self, channel: Channel) -> None:
        self._results_fd, self._loaded = channel.answers_fd, dict[int, ctypes.CDLL]()
        self._settings: tuple[object, ...] = ()
        self.configure("", 0, 0, 0, 0)

    def load(self, number: int, path: str) -> ctypes.CDLL:
        if number not in self._loaded:
            self._loaded[number] = ctypes.CDLL(path)
            self._begin(number)
        return self._loaded[number]

    def configure(self, observers: str, seed: int, schedule: int, budget: int, poison: int) -> None:
        self._settings = observers.encode(), *map(_WORD, (seed, schedule, budget, poison))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around whatever may launch a kernel."""
        for number in self._loaded:
            self._begin(number)
        try:
            yield
        finally:
            for library in self._loaded.values():
                library.end_model_call()

    def _begin(self, number: int) -> None:
        self._loaded[number].begin_model_call(self._results_fd, number, *self._settings)
