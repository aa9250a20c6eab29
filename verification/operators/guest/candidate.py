"""The candidate's process. Nothing that it says of time or of values is believed."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType
from typing import Any

from verification.device_code.targets import TARGETS
from verification.operators.guest import ahead_of_time, extensions, models
from verification.operators.guest.caller import Caller
from verification.operators.guest.line import Data, Line
from verification.operators.guest.modes import unobserved
from verification.operators.guest.pretence import pretend_to_have
from verification.operators.guest.tensors import tensors_in
from verification.operators.guest.witness import Poisoner, Saboteur
from verification.operators.problem import PROBLEM_FILE


def main(orders_fd: int, arena_fd: int, device: str) -> None:
    line = Line(orders_fd)
    line.serve(_Candidate(arena_fd, device, line))


class _Candidate(Caller):
    def __init__(self, arena_fd: int, device: str, line: Line) -> None:
        super().__init__(arena_fd, device)
        self._line, self._launches, self._compiler = line, 0, 0
        self._saboteur: Saboteur | None = None
        self._has_unwrapped_kernels = False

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
        extensions.replace_load_inline(lambda request: self._adopt(self._line.ask(request)))
        self._problem = models.load(PROBLEM_FILE, "problem")
        self._module = models.load(entry, "candidate", self._problem)
        if not hasattr(self._module, "ModelNew"):
            raise NameError("it must define ModelNew")

    def construct(self, seed: int) -> None:
        model = models.construct(self._module.ModelNew, self._problem, seed)
        models.adopt_weights(
            model, models.construct(self._problem.Model, self._problem, seed), seed
        )
        self._network = model.to(self.device)
        self.models["candidate"] = lambda *arguments: (
            self._own(model, *arguments) if self._has_unwrapped_kernels else model(*arguments)
        )

    def go(self) -> Data:
        self._launches = 0
        return super().go() | {"launches": self._launches}

    def await_compiler(self) -> None:
        if self._compiler:
            os.waitpid(self._compiler, 0)
        self._compiler = 0

    @contextmanager
    def watching(self, purpose: str, arguments: Any) -> Iterator[None]:
        if purpose == "sabotage":
            kept = [vars(each) for each in self._network.modules()]
            with unobserved():
                self._saboteur = Saboteur(tensors_in([arguments, kept]))
        try:
            with self._saboteur or (Poisoner() if purpose == "check" else nullcontext()):
                yield
        finally:
            self._saboteur = None

    def _own(self, kernel: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._launches += 1
        if self._saboteur is None:
            return kernel(*args, **kwargs)
        return self._saboteur.around(lambda: kernel(*args, **kwargs), [args, kwargs])

    def _adopt(self, answer: Data) -> object:
        built = extensions.load_built(answer)
        public = vars(built) if isinstance(built, ModuleType) else {}
        public = {name: each for name, each in public.items() if not name.startswith("__")}
        # Its kernels may be reached through torch.ops, ctypes or a class, and so at any moment.
        self._has_unwrapped_kernels |= not public or any(
            isinstance(x, type) for x in public.values()
        )
        for name, each in public.items():
            if callable(each) and not isinstance(each, type):
                setattr(built, name, functools.partial(self._own, each))
        return built

    def _watch_triton(self, pretended: str | None, seconds: float) -> None:
        if pretended:
            os.environ["TRITON_INTERPRET"] = "1"
            from verification.operators.guest.interpreter import prepare

            kernels = prepare(TARGETS[pretended], seconds)
        else:
            from triton.runtime.jit import JITFunction

            kernels = JITFunction
        launch = kernels.run
        kernels.run = lambda *args, **kwargs: self._own(launch, *args, **kwargs)
