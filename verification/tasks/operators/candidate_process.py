"""The candidate, in its own sandbox, with the extensions that it asks for."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from verification.core.candidate import Candidate
from verification.core.errors import UnjudgedError
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.cuda.cache import CompileCache
from verification.cuda.device_code.targets import TARGETS
from verification.sandbox import Tracer
from verification.tasks.operators import resources
from verification.tasks.operators.arrays import Tensor
from verification.tasks.operators.compare import mismatch_in_form
from verification.tasks.operators.device_code import compile_device_code
from verification.tasks.operators.extensions import build_extension, device_request
from verification.tasks.operators.guest_client import (
    Call,
    Data,
    GuestClient,
    GuestError,
    Inputs,
    Purpose,
)
from verification.tasks.operators.languages import Languages
from verification.tasks.operators.machine import grants_for
from verification.tasks.operators.problem import PROBLEM_FILE, Setup
from verification.tasks.operators.reference import derived

_MOST_EXTENSIONS, _MOST_SPARSE = 16, 2


class CandidateProcess:
    def __init__(
        self, cleanup: ExitStack, candidate: Candidate, setup: Setup, tracer: Tracer | None = None
    ) -> None:
        problem, options, gpu, cache = setup
        self._entry, self._files = candidate.entry, problem.files_of(candidate)
        self._options, self._gpu, self._cache = options, gpu, CompileCache(cache)
        self.languages = Languages.of(candidate)
        self.arch = gpu.target if gpu else self.languages.target_for(options.arch)
        self.kernels: list[dict[str, Any]] = []
        self.extensions = self.unrunnable_extensions = 0
        self._has_run = self.has_replaced_weights = False
        self._libraries = Path(
            cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kernelforge-"))
        )
        grants = grants_for(gpu)
        grants = replace(grants, readable=[*grants.readable, self._libraries], tracer=tracer)
        files = self._files | {PROBLEM_FILE: problem.source}
        self.guest = GuestClient(cleanup, "candidate", files, grants, options.call_seconds)
        self.guest.on_request = self._build

    def load(self) -> None:
        triton, is_pretended = self.languages.triton, self.languages.needs_gpu and not self._gpu
        with self.blamed(Status.BUILD_ERROR):
            self.guest.ask(
                "load",
                entry=self._entry,
                uses_triton=triton,
                arch=self.arch if self.arch in TARGETS else None,
                pretends=is_pretended,
                seconds=0.8 * self._options.call_seconds,
            )

    def construct(self, seed: int, *, replaces: bool = True) -> None:
        """`replaces` says whether its own weights give way to others of the same name."""
        with self.blamed(Status.BUILD_ERROR):
            answer = self.guest.ask("construct", seed=derived(seed, "weights"), replaces=replaces)
        self.has_replaced_weights = bool(answer.get("replaced"))

    def call(self, inputs: Inputs, purpose: Purpose) -> Call:
        # On a GPU, the first call is where Triton compiles and tunes.
        is_slow = self._gpu and (not self._has_run or purpose == "profile")
        self._has_run = True
        with self.blamed(Status.RUNTIME_ERROR):
            return self.guest.call(
                "candidate", inputs, purpose, self._options.compile_seconds if is_slow else None
            )

    def outputs_of(self, call: Call, expected: Sequence[Tensor]) -> list[Tensor]:
        """Nothing is read unless it has the reference's form, and so its size."""
        if mismatch := mismatch_in_form(call.layouts, [each.layout for each in expected]):
            raise RejectedError(Status.INCORRECT, mismatch.message, mismatch.facts)
        with self.blamed(Status.RUNTIME_ERROR):
            if any(each.span > _MOST_SPARSE * each.elements for each in call.layouts):
                raise GuestError("it wrote something that is no answer to the judge")
            return self.guest.take(call.layouts)

    def read_triton_report(self) -> None:
        """Raises `RejectedError` if the real compiler refuses a kernel."""
        if not self.languages.triton or self.arch not in TARGETS:
            return
        if self.guest.is_running:
            with suppress(GuestError):
                self.guest.ask("await_compiler", seconds_allowed=self._options.compile_seconds)
        files = self.guest.process.collect(["compiled/*"])
        self.kernels += resources.triton_kernels(files, TARGETS[self.arch])
        match resources.triton_report(files).get("refused"):
            case {"text": str(text)} as details:
                raise self._rejection(
                    Status.BUILD_ERROR, GuestError(f"{text} (for {self.arch})", details)
                )

    @contextmanager
    def blamed(self, status: Status) -> Iterator[None]:
        try:
            yield
        except GuestError as error:
            if error.details.get("unsupported") and not self._gpu:
                raise UnjudgedError(str(error)) from None
            raise self._rejection(
                Status.TIMEOUT if error.details.get("timeout") else status, error
            ) from None

    def _rejection(self, status: Status, error: GuestError) -> RejectedError:
        match error.details:
            case {"file": str(file), "line": int(line)} if file in self._files:
                return RejectedError(
                    status, f"{file}, line {line}: {error}", {"file": file, "line": line}
                )
        return RejectedError(status, f"{self._entry}: {error}")

    def _build(self, request: Data) -> Data:
        self.extensions += 1
        if self.extensions > _MOST_EXTENSIONS or not str(request.get("name")).isidentifier():
            raise GuestError(
                f"load_inline takes a plain name, and at most {_MOST_EXTENSIONS} calls"
            )
        seconds = self._options.compile_seconds
        if (for_gpu := device_request(request)) and not self._gpu:
            request = dict(for_gpu)
            kernels, code = compile_device_code(
                request, self._files, self.arch, seconds, self._cache
            )
            self.kernels += (resources.row_of(each, code, TARGETS[self.arch]) for each in kernels)
            self.unrunnable_extensions += 1
            return {}
        built = build_extension(request, self._files, self._gpu, seconds, self._cache)
        library = shutil.copyfile(built, self._libraries / f"{self.extensions}.so")
        is_module = request.get("is_python_module", True)
        return {"library": str(library), "name": request["name"], "is_module": is_module}
