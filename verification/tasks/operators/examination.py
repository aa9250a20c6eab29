"""One evaluation of an operator's candidate on one device, from its build to its measurement."""

from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import partial
from typing import Any

from verification.core.candidate import Candidate
from verification.core.errors import UnjudgedError
from verification.core.pac import statement_after
from verification.core.task import Findings, RejectedError
from verification.core.timing import CORRECT_REWARD, bandwidth_floor
from verification.core.verdict import Status
from verification.cuda.compile import CompileError
from verification.estimate.counts import NoEstimateError
from verification.estimate.gpus import GPUS
from verification.estimate.ranking import add_estimate, note_check_of_counts
from verification.sandbox import confinement
from verification.tasks.operators import machine
from verification.tasks.operators.candidate_process import CandidateProcess
from verification.tasks.operators.checker import Checker
from verification.tasks.operators.languages import Device
from verification.tasks.operators.problem import Setup
from verification.tasks.operators.reference import ProblemError, Reference, Variation
from verification.tasks.operators.resources import describe_resources
from verification.tasks.operators.sizes.check import SizedCheck
from verification.tasks.operators.sizes.estimate import doubt_about, estimate_at_own_size
from verification.tasks.operators.sizes.planner import SizePlanner
from verification.tasks.operators.sizes.trials import Trials
from verification.tasks.operators.timing import EAGER, TimedRounds, compile_reference, time_rounds

_UNTIMED = {
    Device.EMULATOR: "It ran on the emulator, which gives no time",
    Device.INTERPRETER: "It ran in Triton's interpreter, which sees no races and gives no time",
}


class Examination:
    def __init__(
        self,
        cleanup: ExitStack,
        candidate: Candidate,
        setup: Setup,
        device: Device,
        findings: Findings,
    ) -> None:
        self._cleanup, self._source, self._setup = cleanup, candidate, setup
        self._options, self._gpu, self._findings = setup.options, setup.gpu, findings
        self._processors = cleanup.enter_context(closing(machine.Processors(setup.cache.parent)))
        # It ends after both processes have, so that the next evaluation finds the memory free.
        self._turn_on_gpu = cleanup.enter_context(ExitStack())
        self._reference = Reference(cleanup, setup)
        self._planner: SizePlanner | None = None
        if device is Device.INTERPRETER:
            # The compiler beside it calls the model with real tensors.
            planner = self._planner = SizePlanner.of(setup.problem, self._reference.footprint)
            setup = setup._replace(problem=planner.problem_at(planner.usual))
        self._first_problem = setup.problem
        self._candidate = CandidateProcess(cleanup, candidate, setup, device)
        self._checker: Checker | None = None
        findings.metrics |= {"problem": setup.problem.name, "set": dict(setup.problem.sizes)}
        findings.sandbox, findings.toolchain = confinement().label, machine.versions()

    def run(self) -> tuple[str, float]:
        """Raises `OtherDeviceError`."""
        findings, checked = self._findings, dict[str, Any]()
        try:
            return self._run_untimed() if self._candidate.device in _UNTIMED else self._run_timed()
        except RejectedError as error:
            if error.status is Status.BUILD_ERROR:  # A build may happen at the first call.
                findings.return_to_build()
            findings.output = error.log if isinstance(error, CompileError) else ""
            raise
        finally:
            if self._checker:
                checked = self._checker.comparison.metrics | {"warnings": self._checker.warnings}
            findings.metrics |= checked | self._compiled
            findings.output = findings.output or self._candidate.guest.process.output

    @property
    def _compiled(self) -> dict[str, Any]:
        kernels = self._candidate.builds.kernels
        return {"arch": self._candidate.arch, "kernels": kernels} if kernels else {}

    def _build(self) -> tuple[Checker, int]:
        self._findings.watch("building", 0)
        self._candidate.load(self._first_problem)
        seed = self._candidate.seed = self._findings.draw_seed()
        self._reference.begin(seed)
        self._checker = Checker(self._reference, self._candidate, self._options, seed)
        return self._checker, seed

    def _run_untimed(self) -> tuple[str, float]:
        findings, setup = self._findings, self._setup
        checker, seed = self._build()
        planner = self._planner or SizePlanner.of(setup.problem, self._reference.footprint)
        self._end_unless_runnable(planner, seed)
        findings.passed("it loads")
        parts = self._cleanup, self._source, setup, Device.EMULATOR
        sized = SizedCheck(
            Trials(self._source, planner, checker),
            findings,
            self._options.autotune_seconds,
            partial(CandidateProcess, *parts, checks=False),
        )
        samples = self._verify(checker, sized.run)
        findings.metrics["sizes"] = [planner.values_at(each.size) for each in sized.passed]
        resources = describe_resources(self._compiled)
        estimated = self._estimate(sized.trials, samples)
        findings.passed(". ".join(filter(None, (estimated, resources))) or "nothing was compiled")
        untimed = f"{estimated}, at its own size" if estimated else _UNTIMED[self._candidate.device]
        said = f"Holds {sized.describe()}", untimed, resources
        return ". ".join(filter(None, said)), CORRECT_REWARD

    def _estimate(self, trials: Trials, samples: int) -> str:
        """Returns its headline, if there is one."""
        if not (trials.is_emulated and (gpu := GPUS.get(self._options.estimate_for))):
            return ""
        self._findings.watch(f"an estimate for the {gpu.name}", samples)
        try:
            estimate = estimate_at_own_size(trials, gpu, self._options.autotune_seconds)
        except NoEstimateError as error:
            self._findings.notes.append(f"There is no estimate: {error}")
            return ""
        doubt = doubt_about(estimate, trials.planner.own_footprint, gpu)
        note_check_of_counts(self._findings, "bandwidth", doubt)
        return add_estimate(self._findings, estimate)

    def _run_timed(self) -> tuple[str, float]:
        findings, problem = self._findings, self._setup.problem
        self._reference.refuse_if_too_big(problem)
        checker, seed = self._build()
        if self._gpu:
            findings.watch(f"waiting for the {self._gpu.name}", 0)
            self._turn_on_gpu.enter_context(self._gpu.alone())
            self._reference.open_gpu()
        self._reference.select(problem)
        self._candidate.select(problem)
        findings.passed("it loads, and takes the reference's weights")

        def check() -> int:
            findings.watch("corner cases", 0)
            checker.select(problem)
            checker.check_corners()
            checker.check_own_work()
            return checker.check_at_random(lambda n: findings.watch(f"{n:,} random inputs", n))

        rounds = self._time(checker, seed, self._verify(checker, check))
        findings.metrics |= rounds.metrics
        findings.notes += [rounds.note] * bool(rounds.note)
        findings.passed(str(rounds))
        sizes = ", ".join(f"{name}={value}" for name, value in problem.sizes.items())
        said = f"At {sizes}: {rounds}" if sizes else str(rounds)
        return said, CORRECT_REWARD if self._is_impossible(rounds) else rounds.reward

    def _end_unless_runnable(self, planner: SizePlanner, seed: int) -> None:
        candidate = self._candidate
        if candidate.arch.startswith("gfx") and not candidate.builds.extensions:
            problem = planner.problem_at(planner.usual)  # It may build at its first call.
            self._reference.select(problem)
            candidate.select(problem)
            with suppress(UnjudgedError, RejectedError):
                candidate.call(self._reference.draw(seed, Variation()), "check")
        if candidate.builds.unrunnable_extensions:
            found = describe_resources(self._compiled) or "It holds no kernel"
            self._findings.passed(found)
            vendor = "an AMD" if candidate.arch.startswith("gfx") else "an NVIDIA"
            raise UnjudgedError(
                f"Its device code compiles, but running it needs {vendor} GPU. {found}"
            )

    def _verify(self, checker: Checker, check: Callable[[], int]) -> int:
        """Returns how many random inputs have passed."""
        findings = self._findings
        try:
            passed = check()
        except ProblemError:
            raise
        except (RejectedError, UnjudgedError) as error:
            self._read_triton_report()  # What the real compiler refuses comes first.
            if isinstance(error, RejectedError) and error.status is Status.INCORRECT:
                findings.passed(f"calls: {checker.calls:,}")
            raise
        self._read_triton_report()
        findings.pac = statement_after(passed, self._options.delta)
        findings.notes += checker.warnings
        if self._options.inputs != "varied":
            findings.notes.append("Signs and magnitudes were not varied")
        if self._options.allow_tf32:
            findings.notes.append("TF32 was allowed, so float32 has the tolerance of float16")
        findings.passed(f"calls: {checker.calls:,}")
        findings.passed("every output matches, and comes from its own kernels")
        return passed

    def _read_triton_report(self) -> None:
        try:
            self._candidate.read_triton_report()
        except RejectedError as error:
            if size := self._first_problem.size_key:
                raise UnjudgedError(f"at a size that we chose ({size}), {error}") from None
            raise

    def _time(self, checker: Checker, seed: int, samples: int) -> TimedRounds:
        options, with_compiled = self._options, self._options.against == "both"
        if self._gpu and (where := checker.allow_tf32_for_timing()):
            self._findings.notes.append(f"PyTorch was timed with TF32 in its {where}")
        self._candidate.guest.stop()
        if with_compiled:
            self._findings.watch("waiting for torch.compile", samples)
            if reason := compile_reference(self._reference, seed, options.compile_seconds):
                note = f"torch.compile failed, so the top reward is out of reach: {reason}"
                self._findings.notes.append(note)
                with_compiled = False
        self._findings.watch("timing", samples)
        with nullcontext() if self._gpu else self._processors.alone():
            return time_rounds(
                self._reference,
                self._candidate,
                checker.check,
                seed,
                options.time_seconds,
                with_compiled=with_compiled,
            )

    def _is_impossible(self, rounds: TimedRounds) -> bool:
        """Half the floor, as a kernel may skip some input, and leave its output in the cache."""
        bandwidth = self._gpu.bytes_per_second if self._gpu else None
        floor = bandwidth_floor(rounds.moved_bytes, bandwidth)
        if is_below := rounds.timing.call.median < floor / 2 <= rounds.timing.baselines[EAGER].low:
            self._findings.notes.append(
                f"No speedup is rewarded: moving its inputs and outputs alone takes {floor:,.1f} µs"
            )
            self._findings.metrics["below_bandwidth_floor"] = True
        return is_below
