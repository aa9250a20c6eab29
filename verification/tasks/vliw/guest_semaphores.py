"""Lets a builder use `multiprocessing` in the sandbox.

Its locks are named semaphores in /dev/shm, which also holds other programs' memory and so stays out
of reach. This stands in for them with a pipe that holds one byte for each free unit.
"""

import os
import select
import struct
import sys
import time
from _thread import get_ident

_RECURSIVE_MUTEX = 0


def install() -> None:
    vars(__import__("_multiprocessing"))["SemLock"] = PipeSemaphore
    if sys.version_info >= (3, 14):  # The default there needs a socket.
        __import__("multiprocessing").set_start_method("fork")


class PipeSemaphore:
    """The interface of `_multiprocessing.SemLock`, for forked processes."""

    SEM_VALUE_MAX = 4096  # Fits in the smallest pipe.

    def __init__(self, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> None:
        self.kind, self.maxvalue, self.name = kind, maxvalue, None
        self.handle, self._give = os.pipe()
        os.set_blocking(self.handle, False)
        os.write(self._give, bytes(min(value, self.SEM_VALUE_MAX)))
        self._held = self._holder = 0

    def __del__(self) -> None:
        os.close(self.handle)
        os.close(self._give)

    def acquire(self, block: bool = True, timeout: float | None = None) -> bool:
        deadline = None if timeout is None else time.monotonic() + timeout
        while not (self.kind == _RECURSIVE_MUTEX and self._is_mine()):
            try:
                os.read(self.handle, 1)
                break
            except BlockingIOError:
                left = None if deadline is None else max(0, deadline - time.monotonic())
                if not block or not select.select([self.handle], [], [], left)[0]:
                    return False
        self._held, self._holder = self._held + 1, get_ident()
        return True

    def release(self, *_: object) -> None:
        self._held -= 1
        if self.kind != _RECURSIVE_MUTEX or not self._held:
            os.write(self._give, b"\0")

    __enter__, __exit__ = acquire, release

    def _count(self) -> int:
        return self._held

    def _is_mine(self) -> bool:
        return self._held > 0 and self._holder == get_ident()

    def _get_value(self) -> int:
        import fcntl
        import termios

        return int(struct.unpack("i", fcntl.ioctl(self.handle, termios.FIONREAD, bytes(4)))[0])

    def _is_zero(self) -> bool:
        return self._get_value() == 0

    def _after_fork(self) -> None:
        self._held = 0
