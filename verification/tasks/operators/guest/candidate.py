"""The candidate's process. Nothing that it says of time or of values is believed."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from verification.cuda.device_code.targets import TARGETS
from verification.tasks.operators.guest import ahead_of_time, extensions, models
from verification.tasks.operators.guest.caller import Caller
from verification.tasks.operators.guest.channel import Channel, Data
from verification.tasks.operators.guest.extensions import load_watched
from verification.tasks.operators.guest.fake_cuda import pretend_to_have
from verification.tasks.operators.guest.probes import Corrupter, Poisoner
from verification.tasks.operators.guest.tensors import unobserved
from verification.tasks.operators.problem import PROBLEM_FILE


def main(orders_fd: int, arena_fd: int, device: str) -> None:
    line = Channel(orders_fd)
    line.serve(_Candidate(arena_fd, device, line))


class _Candidate(Caller):
    def __init__(self, arena_fd: int, device: str, line: Channel) -> None:
        super().__init__(arena_fd, device)
        self._line, self._launches, self._compiler = line, 0, 0
        self._corrupter: Corrupter | None = None
        self._lone_values: dict[int, bytes] = {}

    def load(
        self, entry: str, uses_triton: bool, arch: str | None, pretends: bool, seconds: float
    ) -> None:
        """`arch` is what the code is compiled for. It `pretends` if there is no such device."""
        pretended = arch if pretends else None
        if uses_triton and arch:  # Before the GPU is opened, after which a process cannot fork.
            self._compiler = ahead_of_time.start(entry, arch)
        if pretended:
            pretend_to_have(TARGETS[pretended])
        if uses_triton:
            self._watch_triton(pretended, seconds)
        extensions.replace_load_inline(
            lambda request: load_watched(self._line.ask(request), self._own)
        )
        self._problem = models.load(PROBLEM_FILE, "problem")
        self._module = models.load(entry, "candidate", self._problem)
        if not hasattr(self._module, "ModelNew"):
            raise NameError("it must define ModelNew")

    def construct(self, seed: int, replaces: bool) -> Data:
        model = models.construct(self._module.ModelNew, self._problem, seed)
        reference = models.construct(self._problem.Model, self._problem, seed)
        replaced = models.adopt_weights(model, reference, seed, replaces=replaces)
        self.models["candidate"] = model.to(self.device)
        return {"replaced": replaced}

    def go(self) -> Data:
        self._launches = 0
        return super().go() | {"launches": self._launches}

    def await_compiler(self) -> None:
        if self._compiler:
            os.waitpid(self._compiler, 0)
        self._compiler = 0

    @contextmanager
    def watching(self, purpose: str) -> Iterator[None]:
        if purpose == "corrupt":
            with unobserved():
                self._corrupter = Corrupter(self._lone_values)
        try:
            with self._corrupter or (Poisoner() if purpose == "check" else nullcontext()):
                yield
        finally:
            self._corrupter = None

    def _own(self, kernel: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._launches += 1
        if self._corrupter is None:
            return kernel(*args, **kwargs)
        return self._corrupter.around(lambda: kernel(*args, **kwargs), [args, kwargs])

    def _watch_triton(self, pretended: str | None, seconds: float) -> None:
        if pretended:
            os.environ["TRITON_INTERPRET"] = "1"
            from verification.tasks.operators.guest.interpreter import prepare

            kernels = prepare(TARGETS[pretended], seconds)
        else:
            from triton.runtime.jit import JITFunction

            kernels = JITFunction
        launch = kernels.run
        kernels.run = lambda *args, **kwargs: self._own(launch, *args, **kwargs)
