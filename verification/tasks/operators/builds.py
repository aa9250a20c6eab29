"""Builds what the candidate's process asks for: its extensions, and Triton's kernels."""

import re
import shutil
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from verification.core.errors import NotEvaluatedError, UnjudgedError
from verification.core.task import RejectedError
from verification.cuda.cache import CompileCache
from verification.cuda.device_code.targets import TARGETS
from verification.cuda.ptx.syntax import Place
from verification.tasks.operators import resources
from verification.tasks.operators.device_code import compile_device_code
from verification.tasks.operators.emulation import libraries
from verification.tasks.operators.emulation.libraries import Emulated, ExtensionBuilder
from verification.tasks.operators.emulation.reports import Library
from verification.tasks.operators.extensions import (
    CUDA_FILE,
    Request,
    build_extension,
    device_request,
    place_in_python,
    source_of,
)
from verification.tasks.operators.guest_client import Data, GuestError
from verification.tasks.operators.languages import Device, OtherDeviceError, is_hip
from verification.tasks.operators.problem import Setup

_MOST_EXTENSIONS, _MOST_KERNELS = 32, 400
# Nothing tells us when C++ reads a tensor's memory, as it may after this.
_READS_ON_HOST = re.compile(r"\.cpu\(|\.to\([^;]*kCPU")


class Builds:
    def __init__(
        self, cleanup: ExitStack, setup: Setup, device: Device, arch: str, *, checks: bool
    ) -> None:
        """Without `checks`, the emulator finds no races, but can stop a thread at any access."""
        self._setup, self._device, self._arch, self._checks = setup, device, arch, checks
        self._cache = CompileCache(setup.cache)
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory("", "kernelforge-")))
        self.files: Mapping[str, str] = {}
        """The candidate's, at the size that it is running at."""
        self.kernels: list[dict[str, Any]] = []
        self.libraries: list[Library] = []
        self.extensions = self.unrunnable_extensions = 0
        self.uses_tf32 = self.reads_on_host = False
        self._answers: dict[str, Data] = {}
        self._refusals: dict[str, RejectedError] = {}

    @property
    def has_extension_on_emulator(self) -> bool:
        return not all(each.is_triton for each in self.libraries)

    def allocator(self) -> str:
        with ThreadPoolExecutor() as threads:
            harness = threads.submit(libraries.build_harness, self._cache)
            built = libraries.build_allocator(self._cache)
            harness.result()
        return self._handed_over(built, "allocator.so")

    def answer(self, request: Data) -> Data:
        if (key := repr(request)) in self._refusals:
            raise self._refusals[key]
        if key not in self._answers:
            if self._device is Device.CPU and ("triton" in request or device_request(request)):
                raise OtherDeviceError(Device.GPU)
            is_kernel = self._device is Device.EMULATOR and "ptx" in request
            try:
                self._answers[key] = (self._kernel if is_kernel else self._extension)(request)
            except RejectedError as error:
                self._refusals[key] = error
                raise
        return self._answers[key]

    def _kernel(self, request: Data) -> Data:
        if len(self.libraries) >= _MOST_KERNELS:
            raise UnjudgedError(
                f"it compiles more than {_MOST_KERNELS} kernels, which is our limit"
            )
        ptx, shared = str(request["ptx"]), int(request["shared_bytes"])
        try:
            made = libraries.build_triton_kernel(
                ptx, shared, [*self.files], self._arch, self._cache, checks=self._checks
            )
        except NotEvaluatedError as error:
            raise OtherDeviceError(Device.INTERPRETER, str(error)) from None
        kernel = made.kernels[0]
        facts = {"registers": kernel.registers, "spill_bytes": kernel.spill_bytes}
        return self._registered(made, Place) | facts

    def _extension(self, request: Data) -> Data:
        self.extensions += 1
        if not str(request.get("name")).isidentifier():
            raise GuestError("load_inline takes a plain name")
        if self.extensions > _MOST_EXTENSIONS:
            raise UnjudgedError(f"it builds over {_MOST_EXTENSIONS} extensions, which is our limit")
        seconds, gpu, files = self._setup.options.compile_seconds, self._setup.gpu, self.files
        answer = {"name": request["name"], "is_module": request.get("is_python_module", True)}
        for_gpu = None if gpu else device_request(request)
        if for_gpu and not self._is_emulated(request):
            kernels, code = compile_device_code(for_gpu, files, self._arch, seconds, self._cache)
            self.kernels += (resources.row_of(each, code, TARGETS[self._arch]) for each in kernels)
            self.unrunnable_extensions += 1
            return {}
        if for_gpu:
            builder = ExtensionBuilder(request, files, self._arch, seconds, self._cache)
            made = builder.build(checks=self._checks)
            self.reads_on_host |= bool(_READS_ON_HOST.search(repr(request)))
            answer |= self._registered(made, partial(_place_of, request, files))
            built = made.extension
        else:
            built = build_extension(request, files, gpu, seconds, self._cache)
            self.uses_tf32 |= resources.has_tf32(source_of(request, "cuda"))
        assert built
        return answer | {"library": self._handed_over(built, f"{self.extensions}.so")}

    def _is_emulated(self, request: Request) -> bool:
        is_cuda = not is_hip(source_of(request, "cpp") + source_of(request, "cuda"))
        return self._device is Device.EMULATOR and is_cuda

    def _registered(self, made: Emulated, locate: Callable[[str, int], Place]) -> Data:
        target = TARGETS[self._arch]
        self.kernels += (resources.row_of(each, made.ptx, target) for each in made.kernels)
        self.uses_tf32 |= resources.has_tf32(made.ptx)
        path = self._handed_over(made.emulator, made.emulator_name)
        twins = (x["number"] for x in self._answers.values() if x.get("emulator") == path)
        if (number := next(twins, None)) is None:
            number = len(self.libraries)
            spills = {each.symbol: each.spill_bytes for each in made.kernels}
            self.libraries.append(Library(locate, not made.extension, spills))
        return {"number": number, "emulator": path}

    def _handed_over(self, built: Path, name: str) -> str:
        """The cache holds other candidates' code too, so the process may not read there."""
        path = self.folder / name
        return str(path if path.exists() else shutil.copyfile(built, path))


def _place_of(request: Request, files: Mapping[str, str], file: str, line: int) -> Place:
    if place := place_in_python(file, line, request, files):
        return Place(str(place["file"]), int(str(place["line"])))
    return Place("its CUDA source", line - 3) if file == CUDA_FILE else Place(file, line)
