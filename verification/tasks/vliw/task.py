"""Judges a candidate for the `vliw` task."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import metadata, resources
from typing import TYPE_CHECKING, Any

from verification import sandbox
from verification.core.candidate import Candidate
from verification.core.task import (
    KeepArtifact,
    Objective,
    RejectedError,
    StageLog,
    Watch,
    fresh_seed,
    unwatched,
)
from verification.core.verdict import Status, Verdict
from verification.tasks.vliw.build import Build
from verification.tasks.vliw.inspection import INSPECTION_ARTIFACT
from verification.tasks.vliw.isa import SLOT_LIMITS
from verification.tasks.vliw.options import VliwOptions
from verification.tasks.vliw.scoring import TARGET_CYCLES, Progress, Scoring
from verification.tasks.vliw.shape import SCORED_SHAPE

if TYPE_CHECKING:
    from verification.tasks.vliw.check import Check

PROGRAM_ARTIFACT = "program.json"

_STARTERS = {"Scalar baseline": "perf_takehome.py", "Scalar loop (snippet)": "scalar_loop.py"}
_TOOLCHAIN = {"python": platform.python_version(), "numba": metadata.version("numba")}


@dataclass(frozen=True)
class VliwTask:
    options: VliwOptions = field(default_factory=VliwOptions)
    name: str = "vliw"
    device: str = "simulator"

    @property
    def variant(self) -> str:
        return str(self.options.shape) + " with indices" * self.options.with_indices

    @property
    def objective(self) -> Objective:
        target = TARGET_CYCLES if self.options.shape == SCORED_SHAPE else None
        return Objective("cycles", "cycles", self.options.shape.baseline_cycles, target)

    def starters(self) -> Mapping[str, Candidate]:
        folder = resources.files(__package__) / "starters"
        return {
            title: Candidate.of(name, (folder / name).read_text("utf-8"))
            for title, name in _STARTERS.items()
        }

    def evaluate(
        self,
        candidate: Candidate,
        seed: int | None = None,
        keep: KeepArtifact | None = None,
        watch: Watch = unwatched,
    ) -> Verdict:
        # Imported here, so that pages can describe the task without loading Numba.
        from verification.tasks.vliw.check import check_program

        log, build, pac = StageLog(), Build(), self.options.statement
        limits = sandbox.Limits(seconds=self.options.build_seconds)
        metrics: dict[str, Any] = {}
        replayed = seed is not None
        try:
            watch("building", 0)
            program = build.program_of(candidate, self.options.shape, limits)
            log.passed(f"{len(program):,} bundles")
            # Drawn only now, when the program can no longer depend on it.
            seed = fresh_seed() if seed is None else seed
            shape, with_indices = self.options.shape, self.options.with_indices
            check = check_program(
                program, shape, seed, pac.samples, watch, with_indices=with_indices
            )
            if keep and check.inspection:
                keep(INSPECTION_ARTIFACT, check.inspection.to_bytes())
            metrics["cycles"] = check.slowest.cycles
            metrics |= self._judge(check, log)
            cycles, speedup = metrics["cycles"], metrics["speedup"]
            message = f"{cycles:,} cycles, a speedup of {speedup:,.2f}×. {pac}"
            if replayed:
                message += " This is a replay: that holds only if its author never knew the seed."
            reward = Scoring(self.options.shape).reward(cycles)
            verdict = replace(self._verdict(Status.CORRECT, message, reward, log), pac=pac)
        except RejectedError as rejection:
            verdict = self.rejected(rejection, build.progress, log)
        except sandbox.SandboxError as error:
            return self.not_evaluated(str(error))
        if keep and build.progress is Progress.EXECUTES:
            keep(PROGRAM_ARTIFACT, build.program_json.encode(errors="replace"))
        return replace(
            verdict,
            metrics=metrics,
            seed=seed,
            replayed=replayed,
            sandbox=build.sandbox,
            output=build.output,
        )

    def rejected(self, rejection: RejectedError, progress: Progress, log: StageLog) -> Verdict:
        log.failed(str(rejection))
        verdict = self._verdict(rejection.status, str(rejection), progress.value, log)
        return replace(verdict, counterexample=rejection.counterexample)

    def not_evaluated(self, reason: str) -> Verdict:
        return self._verdict(Status.NOT_EVALUATED, reason, None, StageLog())

    def _judge(self, check: "Check", log: StageLog) -> dict[str, Any]:
        """The stages after the build. Returns the metrics that only a correct program has."""
        scoring, usage = Scoring(self.options.shape), check.slowest
        if usage.cycles > scoring.slowest_cycles:
            message = f"{usage.cycles:,} cycles is more than the {scoring.slowest_cycles:,} allowed"
            raise RejectedError(Status.TIMEOUT, message)
        log.passed(f"{check.inputs:,} inputs ran to their end", check.comparing_seconds)

        if check.wrong_value:
            raise check.wrong_value
        samples = self.options.statement.samples
        log.passed(
            f"every value right on {samples:,} random inputs and {check.inputs - samples} corner "
            f"cases; indices {'right too' if check.indices_correct else 'differ, which is allowed'}"
        )

        if usage.cycles <= scoring.implausible_cycles:
            message = f"{usage.cycles} cycles is too few to be real work at this shape"
            raise RejectedError(Status.INCORRECT, message)
        log.passed(f"{usage.cycles:,} cycles, {usage.scratch_words:,} words of scratch")
        assert check.inspection
        return check.inspection.metrics() | {
            "fastest_cycles": check.fastest_cycles,
            "speedup": self.options.shape.baseline_cycles / usage.cycles,
            "indices_correct": check.indices_correct,
            "scratch_words": usage.scratch_words,
            "slot_use": {
                engine: count / (SLOT_LIMITS[engine] * usage.cycles)
                for engine, count in usage.slots.items()
            },
        }

    def _verdict(
        self, status: Status, message: str, reward: float | None, log: StageLog
    ) -> Verdict:
        return Verdict(
            status,
            message,
            reward,
            device=self.device,
            stages=log.stages(),
            task=self.name,
            variant=self.variant,
            toolchain=dict(_TOOLCHAIN),
        )
