"""The candidate in its own sandbox, and whose fault it is when an order to it fails."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

from verification.core.candidate import Candidate
from verification.core.errors import NotEvaluatedError, UnjudgedError
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.cuda.call import Schedule
from verification.cuda.device_code.targets import TARGETS
from verification.emulator.findings import Finding
from verification.estimate.gpus import GpuModel
from verification.estimate.profiler import OBSERVER, observer_settings
from verification.sandbox import Tracer
from verification.tasks.operators import resources
from verification.tasks.operators.arrays import Tensor
from verification.tasks.operators.builds import Builds
from verification.tasks.operators.compare import mismatch_in_form
from verification.tasks.operators.emulation.reports import Observed, described, observed_in
from verification.tasks.operators.guest_client import (
    Call,
    Data,
    GuestClient,
    GuestError,
    Inputs,
    Purpose,
)
from verification.tasks.operators.languages import Device, Languages, OtherDeviceError
from verification.tasks.operators.machine import grants_for
from verification.tasks.operators.problem import PROBLEM_FILE, Problem, Setup
from verification.tasks.operators.reference import derived

_MOST_SPARSE = 2
# A busy machine still emulates this many, so a call that times out is stuck in its host code.
_INSTRUCTIONS_A_SECOND = 10_000_000
_SAMPLED_INSTRUCTIONS = _PROFILED_INSTRUCTIONS = 20_000_000
_NEEDS_A_GPU = re.compile(
    "the emulator does not support|from the 'CUDA' backend|not compiled with CUDA"
    r"|linked with support for cuda|_cpu\w*\" not implemented for|module 'torch._C' .* '_cuda"
)


class DeviceFaultError(RejectedError):
    def __init__(self, finding: Finding) -> None:
        place = finding.places[0]._asdict() if finding.places else None
        super().__init__(Status.RUNTIME_ERROR, described(finding), place)
        self.kind = finding.kind


class TooLongError(UnjudgedError):
    """The emulator would need too long at this size."""


def is_out_of_memory(error: Exception) -> bool:
    """Whether others may have left it too little: it did not ask for more than the GPU has."""
    asked = re.search(r"allocate ([\d.]+) GiB.*?total capacity of ([\d.]+) GiB", str(error))
    is_too_much = asked and float(asked[1]) > float(asked[2])
    return bool(re.search("out of memory|_ALLOC_FAILED", str(error))) and not is_too_much


@dataclass(frozen=True)
class Emulation:
    """How the emulator is to run the next calls."""

    instructions: int | None = None
    """The most for one call. None leaves it to the time limit."""
    configuration: int = 0
    """Which of its configurations each autotuner chooses."""
    schedule: Schedule = Schedule.ONE_BY_ONE
    poison: int = 0xCD
    covers: bool = False


class CandidateProcess:
    def __init__(
        self,
        cleanup: ExitStack,
        candidate: Candidate,
        setup: Setup,
        device: Device,
        *,
        tracer: Tracer | None = None,
        checks: bool = True,
    ) -> None:
        problem, self._options, gpu, _ = setup
        self._cleanup, self._candidate, self._problem = cleanup, candidate, problem
        self.device, self._checks = device, checks
        self.arch = gpu.target if gpu else Languages.of(candidate).target_for(self._options.target)
        uses_triton = Languages.of(candidate).triton and self.arch in TARGETS
        self._compiles_ahead = uses_triton and device is Device.INTERPRETER
        self.builds = Builds(cleanup, setup, device, self.arch, checks=checks)
        self.emulation, self.observed = Emulation(), Observed()
        self.on_hazard: Callable[[Finding], None] = lambda _: None
        self.seed = self._calls = 0
        self.replaces_weights, self.has_state = True, False
        self.has_replaced_weights = self.lacks_dropout = False
        self._selected, self._loaded = "", dict[str, Data | None]()
        """By size: how its model was constructed, if it has been."""
        self._files: dict[str, dict[str, str]] = {}
        grants = grants_for(gpu)
        self._grants = replace(
            grants,
            readable=[*grants.readable, self.builds.folder],
            tracer=tracer,
            unlimited_addresses=device is Device.EMULATOR,
        )
        self._start()

    def load(self, problem: Problem, *, multiprocessors: int = 0) -> None:
        """What follows is at this size. A process that has ended is replaced."""
        if self.guest.has_ended:
            self._start()
        if not self.guest.is_running:
            self._prepare()
        key = problem.size_key + f" on {multiprocessors}" * bool(multiprocessors)
        if key not in self._files:
            self._files[key] = problem.files_of(self._candidate)
        files = self._files[key]
        with self.blamed(Status.BUILD_ERROR):
            if key != self._selected:
                self.guest.ask("select", size=key, multiprocessors=multiprocessors)
            self._selected, self._problem, self.builds.files = key, problem, files
            if key not in self._loaded:
                self._configure()
                code = files[self._candidate.entry]
                self.guest.ask("load", problem=problem.source, candidate=code)
                self._loaded[key] = None

    def select(self, problem: Problem) -> None:
        """Load it, and give it the reference's weights."""
        self.load(problem)
        wanted = {"replaces": self.replaces_weights, "has_state": self.has_state}
        if self._loaded[problem.size_key] != wanted:
            with self.blamed(Status.BUILD_ERROR):
                self._configure()
                answer = self.guest.ask("construct", seed=derived(self.seed, "weights"), **wanted)
            self._loaded[problem.size_key] = wanted
            self.has_replaced_weights = bool(answer.get("replaced"))
            self.lacks_dropout = bool(answer.get("lacks_dropout"))

    def survey(self, problem: Problem) -> Data:
        """Call it with no values, and run only the blocks at the corners of each grid."""
        self.load(problem)
        with self.blamed(Status.RUNTIME_ERROR):
            self._configure(("UnknownValues:", "CornerBlocks:", "Coverage:"), _SAMPLED_INSTRUCTIONS)
            return self.guest.ask("survey", seed=derived(self.seed, "weights"))

    def profile(self, problem: Problem, gpu: GpuModel) -> None:
        """Likewise, but count what sampled blocks do, on a device with the GPU's size."""
        self.load(problem, multiprocessors=gpu.multiprocessors)
        profiler = f"{OBSERVER}:{observer_settings(gpu, _PROFILED_INSTRUCTIONS, 0)}"
        with self.blamed(Status.RUNTIME_ERROR):
            self._configure(("UnknownValues:",), 0)
            counted = self._settings((profiler, "UnknownValues:"), None)
            self.guest.ask("profile", seed=derived(self.seed, "weights"), counted=counted)

    def call(self, inputs: Inputs, purpose: Purpose) -> Call:
        # On a GPU, the first call is where Triton compiles and tunes.
        is_slow = self.device is Device.GPU and (not self._calls or purpose == "profile")
        seconds = self._options.compile_seconds if is_slow else None
        self._calls += 1
        with self.blamed(Status.RUNTIME_ERROR):
            self._configure()
            call = self.guest.call("candidate", inputs, purpose, seconds)
        for each in () if purpose == "corrupt" else self.observed.hazards:
            self.on_hazard(each)
        return call

    def time_batch(self, inputs: Inputs, calls: int) -> float:
        with self.blamed(Status.RUNTIME_ERROR):
            return self.guest.time_batch("candidate", inputs, calls)

    def allow_tf32_in_convolutions(self) -> None:
        with self.blamed(Status.RUNTIME_ERROR):
            self.guest.ask("allow_tf32", in_products=False)

    def outputs_of(self, call: Call, expected: Sequence[Tensor]) -> list[Tensor]:
        """Nothing is read unless it has the reference's form, and so its size."""
        if mismatch := mismatch_in_form(call.layouts, [each.layout for each in expected]):
            raise RejectedError(Status.INCORRECT, mismatch.message, mismatch.facts)
        try:
            if any(each.span > _MOST_SPARSE * each.elements for each in call.layouts):
                raise GuestError("it wrote something that is no answer to the judge")
            return self.guest.take(call.layouts)
        except GuestError as error:
            raise self._rejection(Status.RUNTIME_ERROR, error) from None

    def read_triton_report(self) -> None:
        """Raises `RejectedError` if the compiler that ran beside it refuses a kernel."""
        if not (self._compiles_ahead or self.device is Device.GPU):
            return
        if self._compiles_ahead and self.guest.is_running:
            with suppress(GuestError):
                self.guest.ask("await_compiler", seconds_allowed=self._options.compile_seconds)
        files = self.guest.process.collect(["compiled/*"])
        if self.arch in TARGETS:
            self.builds.kernels += resources.triton_kernels(files, TARGETS[self.arch])
        self.builds.uses_tf32 |= any(
            resources.has_tf32(x.decode("latin-1")) for x in files.values()
        )
        match resources.triton_report(files).get("refused"):
            case {"text": str(text)} as details:
                raise self._rejection(Status.BUILD_ERROR, GuestError(text, details))

    @contextmanager
    def blamed(self, status: Status) -> Iterator[None]:
        """What the emulator saw comes first: the host code may only be passing on its error."""
        try:
            yield
        except GuestError as error:
            self._raise_what_was_seen()
            is_ours = error.details.get("unsupported") or _NEEDS_A_GPU.search(str(error))
            if is_ours and self.device in (Device.EMULATOR, Device.INTERPRETER):
                raise self._unsupported(str(error)) from None
            if error.details.get("unsupported") and self.device is Device.CPU:
                raise UnjudgedError(str(error)) from None
            status = Status.BUILD_ERROR if error.details.get("build") else status
            status = Status.TIMEOUT if error.details.get("timeout") else status
            raise self._rejection(status, error) from None
        self._raise_what_was_seen()

    @property
    def _borrows_memory(self) -> bool:
        texts = self._candidate.files.values()
        return self.device is Device.EMULATOR and any("from_blob" in each for each in texts)

    def _start(self) -> None:
        files = self._problem.files_of(self._candidate) | {PROBLEM_FILE: self._problem.source}
        seconds = self._options.call_seconds
        self.guest = GuestClient(self._cleanup, "candidate", files, self._grants, seconds)
        self.guest.on_request = self.builds.answer
        self.guest.compile_seconds = self._options.compile_seconds
        self._selected, self._loaded = "", {}

    def _prepare(self) -> None:
        try:
            allocator = self.builds.allocator() if self.device is Device.EMULATOR else None
        except NotEvaluatedError as error:
            if Languages.of(self._candidate).gpu_extension:
                raise
            raise OtherDeviceError(Device.INTERPRETER, str(error)) from None
        with self.blamed(Status.BUILD_ERROR):
            self.guest.ask(
                "prepare",
                entry=self._candidate.entry,
                runs_on=self.device,
                arch=self.arch,
                allocator=allocator,
                compiles_ahead=self._compiles_ahead,
                seconds=0.8 * self._options.call_seconds,
            )
            if self._options.allow_tf32:
                self.guest.ask("allow_tf32")

    def _configure(self, observers: Sequence[str] = (), budget: int | None = None) -> None:
        if self.device is not Device.EMULATOR:
            return
        wanted = self.emulation
        usual = ["RaceDetector:"] * self._checks + ["Coverage:"] * wanted.covers
        settings = self._settings(
            observers or usual, wanted.instructions if budget is None else budget
        )
        self.guest.ask("configure", configuration=wanted.configuration, **settings)

    def _settings(self, observers: Sequence[str], budget: int | None) -> Data:
        most = int(_INSTRUCTIONS_A_SECOND * self._options.call_seconds)
        return {
            "observers": "".join(f"\n{each}" for each in observers),
            "seed": derived(self.seed, f"schedule {self._calls}"),
            "schedule": list(Schedule).index(self.emulation.schedule),
            "budget": most if budget is None else min(budget, most),
            "poison": self.emulation.poison,
        }

    def _raise_what_was_seen(self) -> None:
        reports, self.guest.reports = self.guest.reports, []
        try:
            self.observed = seen = observed_in(reports, self.builds.libraries)
        except (LookupError, TypeError, ValueError):
            message = "it wrote something that is no answer to the judge"
            raise RejectedError(Status.RUNTIME_ERROR, message) from None
        kind, text = seen.ending or ("", "")
        if kind == "unsupported":
            raise self._unsupported(text)
        if (seen.faults or self.guest.has_ended) and self._borrows_memory:
            raise UnjudgedError("it fails, but with no GPU a tensor from from_blob cannot be moved")
        if seen.faults:
            raise DeviceFaultError(seen.faults[0])
        if kind == "budget":
            raise TooLongError(
                f"the emulator would take too long: {text}. Make the problem smaller with "
                "--set NAME=VALUE, or raise --call-seconds"
            )
        if kind:
            raise RejectedError(Status.RUNTIME_ERROR, text)

    def _unsupported(self, reason: str) -> Exception:
        is_tritons = self.device is Device.EMULATOR and not self.builds.has_extension_on_emulator
        if is_tritons and self._checks and "the emulator does not support" in reason:
            return OtherDeviceError(Device.INTERPRETER, reason)
        return UnjudgedError(reason)

    def _rejection(self, status: Status, error: GuestError) -> RejectedError:
        text = f"{error} (for {self.arch})" if str(error).startswith("Triton: ") else str(error)
        match error.details:
            case {"file": str(file), "line": int(line)} if file in self._candidate.files:
                place = {"file": file, "line": line}
                return RejectedError(status, f"{file}, line {line}: {text}", place)
        return RejectedError(status, f"{self._candidate.entry}: {text}")
