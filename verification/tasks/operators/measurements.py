"""Measurements that give no verdict: the reference against itself, and a call under a profiler."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.task import RejectedError, fresh_seed
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.profilers import ProfilerError, measure
from verification.cuda.toolchain import ToolchainError
from verification.sandbox import SandboxError, Tracer
from verification.tasks.operators import machine
from verification.tasks.operators.candidate_process import CandidateProcess, UnjudgedError
from verification.tasks.operators.guest_client import Call
from verification.tasks.operators.options import ProblemOptions
from verification.tasks.operators.problem import Problem
from verification.tasks.operators.reference import ProblemError, Reference, Sample, Variation
from verification.tasks.operators.task import OperatorTask
from verification.tasks.operators.timing import CANDIDATE, COMPILED, EAGER, compile_reference, race

_ITSELF = Candidate.of("itself.py", "ModelNew = Model\n")
_FAULTS = (RejectedError, ProblemError, UnjudgedError, ToolchainError, SandboxError)


def measure_runtimes(task: OperatorTask, watch: Callable[[str, float], None]) -> dict[str, Any]:
    """The reference also stands in a candidate's place, where it must measure 1.0."""
    options, seed, reason = task.options, fresh_seed(), "only eager was asked for"
    try:
        machine.require("torch", "ml_dtypes")
        with ExitStack() as cleanup:
            processors = cleanup.enter_context(closing(machine.Processors(task.cache.parent)))
            reference, twin = _pair(
                cleanup, _ITSELF, task.problem, options, task.gpu, task.cache, seed
            )

            def run(sample: Sample) -> Call:
                call = twin.call(sample.inputs, "time")
                twin.outputs_of(call, sample.outputs)
                return call

            if options.against == "both":
                watch("waiting for torch.compile", 0.2)
                reason = compile_reference(reference, seed, options.compile_seconds) or ""
            watch("timing", 0.6)
            with task.gpu.alone() if task.gpu else processors.alone():
                result = race(reference, run, seed, options.time_seconds, with_compiled=not reason)
    except _FAULTS as error:
        raise InputError(str(error)) from None
    names = {EAGER: EAGER, COMPILED: COMPILED, CANDIDATE: "eager, in a candidate's place"}
    rows = [
        {
            "name": name,
            "device": task.device,
            "microseconds": asdict(result.time_of(side)),
            "reason": None,
        }
        if side in result.microseconds
        else {"name": name, "device": None, "microseconds": None, "reason": reason}
        for side, name in names.items()
    ]
    return {
        "variant": task.variant,
        "baselines": rows,
        "against_itself": asdict(result.speedups[EAGER]),
    }


def profile_call(
    candidate: Candidate, problem: Problem, options: ProblemOptions, gpu: Gpu, cache: Path
) -> Profile:
    def call(tracer: Tracer) -> None:
        try:
            with ExitStack() as cleanup, gpu.alone():
                reference, candidate_process = _pair(
                    cleanup, candidate, problem, options, gpu, cache, 0, tracer
                )
                inputs = reference.draw(0, Variation())
                candidate_process.call(inputs, "time")  # Compiling and tuning are not of interest.
                candidate_process.call(inputs, "profile")
                candidate_process.guest.leave()
        except _FAULTS as error:
            raise ProfilerError(str(error)) from None

    return measure(call, amd=bool(gpu.amd_target), from_start=False)


def _pair(
    cleanup: ExitStack,
    candidate: Candidate,
    problem: Problem,
    options: ProblemOptions,
    gpu: Gpu | None,
    cache: Path,
    seed: int,
    tracer: Tracer | None = None,
) -> tuple[Reference, CandidateProcess]:
    reference = Reference(cleanup, problem, options, gpu, cache)
    candidate_process = CandidateProcess(cleanup, candidate, problem, options, gpu, cache, tracer)
    reference.refuse_if_too_big()
    reference.construct(seed)
    candidate_process.load()
    candidate_process.construct(seed)
    return reference, candidate_process
