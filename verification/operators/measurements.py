"""Measurements that give no verdict: the reference against itself, and a call under a profiler."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from verification.candidate import Candidate
from verification.cuda.gpu import Gpu
from verification.cuda.toolchain import ToolchainError
from verification.errors import InputError
from verification.operators import machine
from verification.operators.contender import Contender, UnjudgedError
from verification.operators.options import ProblemOptions
from verification.operators.partner import Call
from verification.operators.problem import Problem
from verification.operators.race import CANDIDATE, COMPILED, EAGER, compile_reference, race
from verification.operators.reference import ProblemError, Reference, Sample, Variation
from verification.operators.task import OperatorTask
from verification.profiles.profile import Profile
from verification.profiles.profilers import ProfilerError, measure
from verification.sandbox import SandboxError, Tracer
from verification.task import RejectedError, fresh_seed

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
                reference, contender = _pair(
                    cleanup, candidate, problem, options, gpu, cache, 0, tracer
                )
                inputs = reference.draw(0, Variation())
                contender.call(inputs, "time")  # Compiling and tuning are not of interest.
                contender.call(inputs, "profile")
                contender.partner.leave()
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
) -> tuple[Reference, Contender]:
    reference = Reference(cleanup, problem, options, gpu, cache)
    contender = Contender(cleanup, candidate, problem, options, gpu, cache, tracer)
    reference.refuse_if_too_big()
    reference.construct(seed)
    contender.load()
    contender.construct(seed)
    return reference, contender
