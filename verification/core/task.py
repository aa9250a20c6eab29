"""What a task implements, and the one driver that turns its stages into a verdict."""

import errno
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

from verification.core.candidate import Candidate
from verification.core.errors import NotEvaluatedError, UnjudgedError
from verification.core.objective import Objective
from verification.core.pac import PacStatement
from verification.core.verdict import STAGE_NAMES, VERIFIER_VERSION, Stage, Status, Verdict
from verification.sandbox import SandboxError
from verification.sandbox.scratch import lack_of_space

# Seeds stay exact in JSON readers that only have doubles.
SEED_LIMIT = 2**53
_REPLAY = "This is a replay: that holds only if its author never knew the seed"

KeepArtifact = Callable[[str, bytes], None]
Watch = Callable[[str, int], None]
"""A callback that is told what an evaluation is doing, and how many random inputs have passed."""


def unwatched(doing: str, passed: int) -> None:
    """The `Watch` of an evaluation that nobody watches."""


def fresh_seed() -> int:
    return secrets.randbelow(SEED_LIMIT)


class RejectedError(Exception):
    """The candidate's fault. It ends the evaluation at the current stage."""

    def __init__(
        self, status: Status, message: str, counterexample: Mapping[str, Any] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.counterexample = counterexample


class Task(ABC):
    """What is to be made fast. Every verdict in the product comes from `evaluate`."""

    name: ClassVar[str]
    reported: ClassVar[tuple[str, ...]] = ()
    """Metrics that every verdict has, as null where they were not measured."""
    trusted_since: ClassVar[int] = 1
    """The oldest verifier version whose verdicts may be used again without a new evaluation."""

    @property
    @abstractmethod
    def variant(self) -> str:
        """What results must share to be ranked together, such as the workload's shape."""

    @property
    @abstractmethod
    def objective(self) -> Objective: ...

    @abstractmethod
    def examine(self, candidate: Candidate, findings: "Findings") -> tuple[str, float]:
        """Build, run, verify and measure. Returns what was measured, in words, and the reward.

        Raises `RejectedError` for the candidate's fault, and `NotEvaluatedError` for any other.
        """

    @property
    def device(self) -> str:
        return "simulator"

    def evaluate(
        self,
        candidate: Candidate,
        seed: int | None = None,
        keep: KeepArtifact | None = None,
        watch: Watch = unwatched,
    ) -> Verdict:
        """Judge a candidate on fresh inputs, or on those of `seed`, and `keep` what it built."""
        try:
            return self._drive(candidate, seed, keep or (lambda *_: None), watch)
        except (NotEvaluatedError, SandboxError) as error:
            return self.not_evaluated(str(error))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            return self.not_evaluated(f"the disk is full: {error}")

    def not_evaluated(self, reason: str) -> Verdict:
        """The verdict for a fault on our side."""
        return Findings(self).verdict(Status.NOT_EVALUATED, reason, None)

    def _drive(
        self, candidate: Candidate, seed: int | None, keep: KeepArtifact, watch: Watch
    ) -> Verdict:
        findings = Findings(self, seed, keep, watch)
        try:
            measured, reward = self.examine(candidate, findings)
        except RejectedError as fault:
            if fault.status is not Status.INCORRECT and (lack := lack_of_space()):
                raise NotEvaluatedError(lack) from None
            findings.end_stage("failed", str(fault))
            verdict = findings.verdict(fault.status, str(fault), findings.fault_reward)
            return replace(verdict, counterexample=fault.counterexample)
        except UnjudgedError as error:
            return findings.verdict(Status.NOT_EVALUATED, str(error), None)
        notes = [*findings.notes, *[_REPLAY] * (seed is not None)]
        message = " ".join([f"{measured}.", str(findings.pac), *(f"{note}." for note in notes)])
        return replace(findings.verdict(Status.CORRECT, message, reward), pac=findings.pac)


class Findings:
    """What one evaluation has found so far. A task fills it in, so it survives a failed stage."""

    def __init__(
        self,
        task: Task,
        given_seed: int | None = None,
        keep: KeepArtifact = lambda *_: None,
        watch: Watch = unwatched,
    ) -> None:
        self.keep, self.watch = keep, watch
        self.device, self.variant = task.device, task.variant
        self.fault_reward = task.objective.lowest_reward
        self.metrics: dict[str, Any] = dict.fromkeys(task.reported)
        self.pac: PacStatement | None = None
        self.notes: list[str] = []
        """Whatever was changed or skipped. A correct verdict's message ends with these."""
        self.sandbox: Literal["confined", "unconfined"] | None = None
        self.output = ""
        self.toolchain: dict[str, str] = {}
        self._task, self._given_seed = task.name, given_seed
        self._seed: int | None = None
        self._stages: list[Stage] = []
        self._stage_began = time.perf_counter()

    def draw_seed(self) -> int:
        """Call it after the build, so that the candidate's code cannot depend on the seed."""
        self._seed = fresh_seed() if self._given_seed is None else self._given_seed
        return self._seed

    def passed(self, detail: str, next_stage_seconds: float = 0) -> None:
        """`next_stage_seconds` is work of the next stage that was interleaved with this one."""
        self._stage_began += next_stage_seconds
        self.end_stage("passed", detail)
        self._stage_began -= next_stage_seconds

    def end_stage(self, outcome: Literal["passed", "failed"], detail: str) -> None:
        began, self._stage_began = self._stage_began, time.perf_counter()
        seconds = round(self._stage_began - began, 4)
        self._stages.append(Stage(STAGE_NAMES[len(self._stages)], outcome, detail, seconds))

    def return_to_build(self) -> None:
        """Count all time so far as the build's, for code that builds at its first call."""
        self._stage_began -= sum(stage.seconds for stage in self._stages)
        self._stages.clear()

    def verdict(self, status: Status, message: str, reward: float | None) -> Verdict:
        skipped = (Stage(name, "skipped") for name in STAGE_NAMES[len(self._stages) :])
        return Verdict(
            status,
            message,
            reward,
            self.device,
            self.metrics,
            stages=(*self._stages, *skipped),
            task=self._task,
            variant=self.variant,
            seed=self._seed,
            replayed=self._given_seed is not None,
            sandbox=self.sandbox,
            output=self.output,
            toolchain=self.toolchain,
            verifier_version=VERIFIER_VERSION,
        )
