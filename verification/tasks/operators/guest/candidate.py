"""The candidate's process. Nothing that it says of time or of values is believed."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch

from verification.cuda.device_code.targets import TARGETS
from verification.tasks.operators.guest import ahead_of_time, extensions, models
from verification.tasks.operators.guest.caller import Caller
from verification.tasks.operators.guest.channel import Channel, Data
from verification.tasks.operators.guest.emulators import Allocator, Emulators
from verification.tasks.operators.guest.fake_cuda import pretend_to_have, report_multiprocessors
from verification.tasks.operators.guest.imports import around_import
from verification.tasks.operators.guest.probes import Corrupter, Poisoner
from verification.tasks.operators.guest.tally import LibraryWork
from verification.tasks.operators.guest.tensors import flattened, layout_of, unobserved
from verification.tasks.operators.guest.unbacked import NoReadingUnbacked, Unbacked
from verification.tasks.operators.languages import Device
from verification.tasks.operators.problem import PROBLEM_FILE


def main(orders_fd: int, arena_fd: int, device: str) -> None:
    channel = Channel(orders_fd)
    channel.serve(_Candidate(arena_fd, device, channel))


class _Candidate(Caller):
    def __init__(self, arena_fd: int, device: str, channel: Channel) -> None:
        super().__init__(arena_fd, device)
        self._channel, self._emulators = channel, Emulators(channel)
        self._launches = self._compiler = self._configuration = 0
        self._allocator: Allocator | None = None
        self._corrupter: Corrupter | None = None
        self._lone_values: dict[int, bytes] = {}

    def prepare(
        self,
        entry: str,
        runs_on: Device,
        arch: str,
        allocator: str | None,
        compiles_ahead: bool,
        seconds: float,
    ) -> None:
        """`arch` is what the code is compiled for, and what it is told that it runs on."""
        self._entry = entry
        if compiles_ahead:
            self._compiler = ahead_of_time.start(entry, arch)
        if allocator:
            self._allocator = Allocator(allocator)
        if runs_on in (Device.EMULATOR, Device.INTERPRETER):
            pretend_to_have(TARGETS[arch], self._allocator.holds if self._allocator else None)
        # It is for the judge to say, since the interpreter passes code that cannot be compiled.
        interprets = {"TRITON_INTERPRET": str(int(runs_on == Device.INTERPRETER))}
        watch = partial(self._watch_triton, runs_on, arch, seconds)
        around_import("triton", partial(os.environ.update, interprets), watch)
        extensions.replace_load_inline(self._load_extension)

    def configure(self, configuration: int, **emulation: Any) -> None:
        self._configuration = configuration
        self._emulators.configure(**emulation)

    def load(self, problem: str, candidate: str) -> None:
        """The two sources, with the selected size written into them."""
        with self._emulators.running():
            self.models["problem"] = given = models.load(PROBLEM_FILE, "problem", source=problem)
            self.models["module"] = models.load(self._entry, "candidate", given, candidate)
        if not hasattr(self.models["module"], "ModelNew"):
            raise NameError("it must define ModelNew")

    def construct(self, seed: int, replaces: bool, has_state: bool) -> Data:
        problem = self.models["problem"]
        with self._emulators.running():
            model = models.construct(self.models["module"].ModelNew, problem, seed)
        reference = models.construct(problem.Model, problem, seed)
        replaced = models.adopt_weights(model, reference, seed, replaces=replaces)
        self.keep("candidate", model.to(self.device), has_state=has_state)
        lacks_dropout = models.has_dropout(reference) and not models.has_dropout(model)
        return {"replaced": replaced, "lacks_dropout": lacks_dropout}

    def select(self, size: str, multiprocessors: int = 0) -> None:
        super().select(size)
        report_multiprocessors(multiprocessors)

    def survey(self, seed: int) -> Data:
        """Call the model at the selected size, with no values and a few blocks of each launch."""
        self._launches = 0
        with self._unbacked(seed) as call, self._emulators.running():
            return {"layouts": [*map(layout_of, flattened(call()))], "launches": self._launches}

    def profile(self, seed: int, counted: Data) -> None:
        """Likewise twice. Only the second call is `counted`, as the first may tune or prepare."""
        with self._unbacked(seed) as call:
            with self._emulators.running():
                call()
            self._emulators.configure(**counted)
            with self._emulators.running(), LibraryWork() as work:
                call()
        for each in work.reports:
            self._channel.report(each)

    def go(self) -> Data:
        self._launches = 0
        answer = super().go()
        return answer | {"launches": self._launches, "tf32": _allows_tf32(self._purpose)}

    def await_compiler(self) -> None:
        if self._compiler:
            os.waitpid(self._compiler, 0)
        self._compiler = 0

    def converted(self, tensors: list[Any]) -> list[Any] | None:
        if not self._allocator:
            return None
        self._allocator.reuse_addresses()
        return [each.clone() for each in tensors]

    @contextmanager
    def watching(self, purpose: str) -> Iterator[None]:
        allocator = self._allocator
        if purpose == "corrupt":
            with unobserved():
                is_unbacked = allocator.is_unbacked if allocator else lambda _: False
                self._corrupter = Corrupter(self._lone_values, is_unbacked)
        poisons = purpose in ("check", "inspect") and not allocator  # Which poisons by itself.
        try:
            with (
                self._emulators.running() if allocator else nullcontext(),
                self._corrupter or (Poisoner() if poisons else nullcontext()),
            ):
                yield
        finally:
            self._corrupter = None

    @contextmanager
    def _unbacked(self, seed: int) -> Iterator[Callable[[], Any]]:
        allocator, problem, held = self._allocator, self.models["problem"], list[Any]()
        assert allocator
        try:
            with allocator.allocating_unbacked(), Unbacked(allocator), NoReadingUnbacked(allocator):
                with self._emulators.running():
                    held += (
                        models.construct(self.models["module"].ModelNew, problem, seed),
                        problem.get_inputs(),
                    )
                yield lambda: held[0](*held[1])
        finally:
            held.clear()
            gc.collect()

    def _own(self, kernel: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self._launches += 1
        if self._corrupter is None:
            return kernel(*args, **kwargs)
        return self._corrupter.around(lambda: kernel(*args, **kwargs), [args, kwargs])

    def _load_extension(self, request: Data) -> object:
        built = self._channel.ask(request)
        if "emulator" in built:
            self._emulators.load(built["number"], built["emulator"])
        return extensions.load_watched(built, self._own)

    def _watch_triton(self, runs_on: Device, arch: str, seconds: float) -> None:
        from triton.runtime.jit import JITFunction

        kernels = JITFunction
        if runs_on == Device.EMULATOR:
            from verification.tasks.operators.guest.emulated_triton import EmulatedTriton

            parts = self._channel, self._emulators, self._own, lambda: self._configuration
            EmulatedTriton(*parts).install(TARGETS[arch])
            return
        if runs_on == Device.INTERPRETER:
            from verification.tasks.operators.guest.interpreter import prepare

            kernels = prepare(TARGETS[arch], seconds)
        if runs_on == Device.GPU:
            ahead_of_time.report_what_is_compiled()
        launch = kernels.run

        def run(*args: Any, **kwargs: Any) -> Any:
            if runs_on == Device.CPU:
                self._channel.ask({"build": {"triton": True}})  # The judge then starts anew.
            return self._own(launch, *args, **kwargs)

        kernels.run = run


def _allows_tf32(purpose: str) -> bool:
    return purpose == "inspect" and torch.backends.cuda.matmul.fp32_precision == "tf32"
