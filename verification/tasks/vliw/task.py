"""Judges a candidate for the `vliw` task."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata, resources
from typing import TYPE_CHECKING

from verification.core.candidate import Candidate
from verification.core.objective import Objective
from verification.core.task import Findings, RejectedError, Task
from verification.core.verdict import Status
from verification.sandbox import Limits
from verification.tasks.vliw.build import Build
from verification.tasks.vliw.inspection import INSPECTION_ARTIFACT
from verification.tasks.vliw.isa import SLOT_LIMITS, Program
from verification.tasks.vliw.options import VliwOptions
from verification.tasks.vliw.shape import SCORED_SHAPE, TARGET_CYCLES, Progress, Scoring

if TYPE_CHECKING:
    from verification.tasks.vliw.check import Check

PROGRAM_ARTIFACT = "program.json"
_STARTERS = {"Scalar baseline": "perf_takehome.py", "Scalar loop (snippet)": "scalar_loop.py"}
_TOOLCHAIN = {"python": platform.python_version(), "numba": metadata.version("numba")}


def starters() -> Mapping[str, Candidate]:
    folder = resources.files(__package__) / "starters"
    return {
        title: Candidate.of(name, (folder / name).read_text("utf-8"))
        for title, name in _STARTERS.items()
    }


@dataclass(frozen=True)
class VliwTask(Task):
    options: VliwOptions = field(default_factory=VliwOptions)
    name = "vliw"

    @property
    def variant(self) -> str:
        return str(self.options.shape) + " with indices" * self.options.with_indices

    @property
    def objective(self) -> Objective:
        shape, lowest = self.options.shape, Progress.NOTHING.value
        target = TARGET_CYCLES if shape == SCORED_SHAPE else None
        return Objective("cycles", "cycles", shape.baseline_cycles, target, lowest_reward=lowest)

    def examine(self, candidate: Candidate, findings: Findings) -> tuple[str, float]:
        # Imported here, so that pages can describe the task without loading Numba.
        from verification.tasks.vliw.check import check_program

        options, findings.pac = self.options, self.options.statement
        findings.toolchain |= _TOOLCHAIN
        program = self._build(candidate, findings)
        check = check_program(
            *(program, options.shape, findings.draw_seed(), options.statement.samples),
            findings.watch,
            with_indices=options.with_indices,
        )
        if check.inspection:
            findings.keep(INSPECTION_ARTIFACT, check.inspection.to_bytes())
        cycles = findings.metrics["cycles"] = check.slowest.cycles
        self._judge(check, findings)
        measured = f"{cycles:,} cycles, a speedup of {findings.metrics['speedup']:,.2f}×"
        return measured, Scoring(options.shape).reward(cycles)

    def _build(self, candidate: Candidate, findings: Findings) -> Program:
        build, limits = Build(), Limits(seconds=self.options.build_seconds)
        findings.watch("building", 0)
        try:
            program = build.program_of(candidate, self.options.shape, limits)
        finally:
            findings.fault_reward = build.progress.value
            findings.sandbox, findings.output = build.sandbox, build.output
            if build.progress is Progress.EXECUTES:
                findings.keep(PROGRAM_ARTIFACT, build.program_json.encode(errors="replace"))
        findings.passed(f"{len(program):,} bundles")
        return program

    def _judge(self, check: "Check", findings: Findings) -> None:
        """The stages after the build."""
        scoring, usage = Scoring(self.options.shape), check.slowest
        if usage.cycles > scoring.slowest_cycles:
            message = f"{usage.cycles:,} cycles is more than the {scoring.slowest_cycles:,} allowed"
            raise RejectedError(Status.TIMEOUT, message)
        findings.passed(f"{check.inputs:,} inputs ran to their end", check.comparing_seconds)

        if check.wrong_value:
            raise check.wrong_value
        samples = self.options.statement.samples
        findings.passed(
            f"every value right on {samples:,} random inputs and {check.inputs - samples} corner "
            f"cases; indices {'right too' if check.indices_correct else 'differ, which is allowed'}"
        )

        if usage.cycles <= scoring.implausible_cycles:
            message = f"{usage.cycles} cycles is too few to be real work at this shape"
            raise RejectedError(Status.INCORRECT, message)
        findings.passed(f"{usage.cycles:,} cycles, {usage.scratch_words:,} words of scratch")
        assert check.inspection
        findings.metrics |= check.inspection.metrics() | {
            "fastest_cycles": check.fastest_cycles,
            "speedup": self.options.shape.baseline_cycles / usage.cycles,
            "indices_correct": check.indices_correct,
            "scratch_words": usage.scratch_words,
            "slot_use": {
                engine: count / (SLOT_LIMITS[engine] * usage.cycles)
                for engine, count in usage.slots.items()
            },
        }
