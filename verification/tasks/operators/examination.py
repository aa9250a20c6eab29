"""One evaluation of an operator's candidate, from its build to its measurement."""

from contextlib import ExitStack, closing, nullcontext, suppress
from pathlib import Path
from typing import Any

from verification.core.candidate import Candidate
from verification.core.pac import PacStatement, statement_after
from verification.core.task import RejectedError, StageLog, Watch, fresh_seed
from verification.core.verdict import Status
from verification.cuda.gpu import Gpu
from verification.tasks.operators.candidate_process import CandidateProcess, UnjudgedError
from verification.tasks.operators.checker import Checker
from verification.tasks.operators.machine import Processors
from verification.tasks.operators.options import REPORTED, ProblemOptions
from verification.tasks.operators.problem import Problem
from verification.tasks.operators.reference import Reference, Variation
from verification.tasks.operators.resources import describe_resources
from verification.tasks.operators.timing import (
    CANDIDATE,
    CORRECT_REWARD,
    Race,
    compile_reference,
    race,
)

_UNTIMED = "Checked in Triton's interpreter, which sees no races and gives no time"


class Examination:
    """What it has found so far stays in its attributes when a stage raises."""

    def __init__(
        self,
        cleanup: ExitStack,
        candidate: Candidate,
        problem: Problem,
        options: ProblemOptions,
        gpu: Gpu | None,
        cache: Path,
        watch: Watch,
    ) -> None:
        self._options, self._gpu, self._watch = options, gpu, watch
        self._processors = cleanup.enter_context(closing(Processors(cache.parent)))
        self._reference = Reference(cleanup, problem, options, gpu, cache)
        self.candidate_process = CandidateProcess(cleanup, candidate, problem, options, gpu, cache)
        self._checker: Checker | None = None
        self._measured: dict[str, Any] = {"problem": problem.name, "set": dict(problem.sizes)}
        self.log, self.notes = StageLog(), list[str]()
        self.seed: int | None = None
        self.pac: PacStatement | None = None

    @property
    def metrics(self) -> dict[str, Any]:
        checker, kernels = self._checker, self.candidate_process.kernels
        checked = checker.comparison.metrics | {"warnings": checker.warnings} if checker else {}
        compiled = {"arch": self.candidate_process.arch, "kernels": kernels} if kernels else {}
        return dict.fromkeys(REPORTED) | checked | self._measured | compiled

    def run(self, seed: int | None) -> tuple[str, float]:
        """Returns what was measured, and the reward. Raises `RejectedError` for any fault."""
        candidate_process = self.candidate_process
        self._watch("building", 0)
        self._reference.refuse_if_too_big()
        candidate_process.load()
        # Drawn only now, when the code can no longer depend on it.
        self.seed = seed = fresh_seed() if seed is None else seed
        self._reference.construct(seed)
        candidate_process.construct(seed)
        if candidate_process.languages.gpu_extension and not self._gpu:
            self._end_unless_runnable(seed)
        self.log.passed("it loads, and takes the reference's weights")

        with self._gpu.alone() if self._gpu else nullcontext():
            checker = self._checker = Checker(
                self._reference, candidate_process, self._options, seed
            )
            self._verify(checker)
            if candidate_process.languages.needs_gpu and not self._gpu:
                self._log_checks(checker)
                self.log.passed(describe_resources(self.metrics) or "nothing was compiled")
                return ". ".join(
                    filter(None, (_UNTIMED, describe_resources(self.metrics)))
                ), CORRECT_REWARD
            result = self._race(checker, seed)
        self._measured |= result.metrics
        if result.is_coarse:
            self.notes.append("The call is too short to time well, so its time is an upper bound")
        self.log.passed(str(result))
        return str(result), CORRECT_REWARD if self._is_impossible(result) else result.reward

    def _end_unless_runnable(self, seed: int) -> None:
        candidate_process = self.candidate_process
        if not candidate_process.extensions:  # It may build at its first call.
            with suppress(UnjudgedError):
                candidate_process.call(self._reference.draw(seed, Variation()), "check")
        if candidate_process.unrunnable_extensions:
            found = describe_resources(self.metrics) or "It holds no kernel"
            self.log.passed(found)
            vendor = "an AMD" if candidate_process.arch.startswith("gfx") else "an NVIDIA"
            raise UnjudgedError(
                f"Its device code compiles, but running it needs {vendor} GPU. {found}"
            )

    def _verify(self, checker: Checker) -> None:
        try:
            self._watch("corner cases", 0)
            checker.check_corners()
            checker.check_own_work()
            passed = checker.check_at_random(lambda n: self._watch(f"{n:,} random inputs", n))
        except (RejectedError, UnjudgedError) as error:
            self.candidate_process.read_triton_report()  # What the compiler refuses comes first.
            if isinstance(error, RejectedError) and error.status is Status.INCORRECT:
                self.log.passed(f"calls: {checker.calls:,}")
            raise
        self.candidate_process.read_triton_report()
        self.pac = statement_after(passed, self._options.delta)
        self.notes += checker.warnings
        if self._options.inputs != "varied":
            self.notes.append("Signs and magnitudes were not varied")

    def _race(self, checker: Checker, seed: int) -> Race:
        options, with_compiled = self._options, self._options.against == "both"
        self._log_checks(checker)
        self.candidate_process.guest.stop()
        if with_compiled:
            self._watch("waiting for torch.compile", self.pac.samples if self.pac else 0)
            if reason := compile_reference(self._reference, seed, options.compile_seconds):
                self.notes.append(
                    f"torch.compile failed, so the top reward is out of reach: {reason}"
                )
                with_compiled = False
        self._watch("timing", self.pac.samples if self.pac else 0)
        with nullcontext() if self._gpu else self._processors.alone():
            return race(
                self._reference,
                lambda sample: checker.check(sample, "time"),
                seed,
                options.time_seconds,
                with_compiled=with_compiled,
            )

    def _is_impossible(self, result: Race) -> bool:
        """Half the floor, as a kernel may skip some input, and leave its output in the cache."""
        bandwidth = self._gpu and self._gpu.bytes_per_second
        floor = 1e6 * result.moved_bytes / bandwidth if bandwidth else 0
        if is_below := result.time_of(CANDIDATE).median < floor / 2 <= result.time_of("eager").low:
            self.notes.append(
                f"No speedup is rewarded: moving its inputs and outputs alone takes {floor:,.1f} µs"
            )
            self._measured["below_bandwidth_floor"] = True
        return is_below

    def _log_checks(self, checker: Checker) -> None:
        self.log.passed(f"calls: {checker.calls:,}")
        self.log.passed("every output matches, and comes from its own kernels")
