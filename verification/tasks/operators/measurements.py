"""Measurements that give no verdict: the reference against itself, and a call under a profiler."""

from contextlib import ExitStack, closing, nullcontext
from dataclasses import asdict
from typing import Any

from verification.core.candidate import Candidate
from verification.core.errors import InputError, NotEvaluatedError
from verification.core.task import RejectedError, fresh_seed
from verification.core.timing import baseline_row
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.profilers import ProfilerError, measure
from verification.cuda.task import Progress
from verification.sandbox import SandboxError, Tracer
from verification.tasks.operators import machine
from verification.tasks.operators.candidate_process import CandidateProcess
from verification.tasks.operators.guest_client import Call, Purpose
from verification.tasks.operators.languages import Device
from verification.tasks.operators.options import CPU
from verification.tasks.operators.problem import Setup
from verification.tasks.operators.reference import Reference, Sample, Variation
from verification.tasks.operators.timing import COMPILED, EAGER, compile_reference, time_rounds

_ITSELF = Candidate.of("itself.py", "ModelNew = Model\n")
_FAULTS = (RejectedError, NotEvaluatedError, SandboxError)


def time_baselines(setup: Setup, watch: Progress) -> dict[str, Any]:
    """The reference also stands in a candidate's place, where it must measure 1.0."""
    _, options, gpu, cache = setup
    seed, reason = fresh_seed(), "only eager was asked for"
    try:
        machine.require("torch", "ml_dtypes")
        with ExitStack() as cleanup:
            processors = cleanup.enter_context(closing(machine.Processors(cache.parent)))
            reference, twin = _pair(cleanup, _ITSELF, setup, seed)
            if gpu:
                reference.allow_tf32(in_products=False)
                twin.allow_tf32_in_convolutions()

            def run(sample: Sample, purpose: Purpose) -> Call:
                call = twin.call(sample.inputs, purpose)
                twin.outputs_of(call, sample.outputs)
                return call

            if options.against == "both":
                watch("waiting for torch.compile", 0.2)
                reason = compile_reference(reference, seed, options.compile_seconds) or ""
            watch("timing", 0.6)
            with nullcontext() if gpu else processors.alone():
                sides, seconds = (reference, twin, run), options.time_seconds
                timing = time_rounds(*sides, seed, seconds, with_compiled=not reason).timing
    except _FAULTS as error:
        raise InputError(str(error)) from None
    device = gpu.name if gpu else CPU
    rows = [
        baseline_row(EAGER, device, timing.baselines[EAGER]),
        baseline_row(COMPILED, None if reason else device, reason or timing.baselines[COMPILED]),
        baseline_row("eager, in a candidate's place", device, timing.call),
    ]
    return {"baselines": rows, "against_itself": asdict(timing.speedups[EAGER])}


def profile_call(candidate: Candidate, setup: Setup, gpu: Gpu) -> Profile:
    def call(tracer: Tracer) -> None:
        try:
            with ExitStack() as cleanup:
                reference, candidate_process = _pair(cleanup, candidate, setup, 0, tracer)
                inputs = reference.draw(0, Variation())
                candidate_process.call(inputs, "time")  # Compiling and tuning are not of interest.
                candidate_process.call(inputs, "profile")
                candidate_process.guest.leave()
        except _FAULTS as error:
            raise ProfilerError(str(error)) from None

    return measure(call, amd=bool(gpu.amd_target), from_start=False)


def _pair(
    cleanup: ExitStack, candidate: Candidate, setup: Setup, seed: int, tracer: Tracer | None = None
) -> tuple[Reference, CandidateProcess]:
    turn = cleanup.enter_context(ExitStack())  # It ends after both processes have.
    reference = Reference(cleanup, setup)
    device = Device.GPU if setup.gpu else Device.CPU
    candidate_process = CandidateProcess(cleanup, candidate, setup, device, tracer=tracer)
    reference.refuse_if_too_big(setup.problem)
    candidate_process.load(setup.problem)
    if setup.gpu:
        turn.enter_context(setup.gpu.alone())
        reference.open_gpu()
    reference.begin(seed)
    reference.select(setup.problem)
    candidate_process.seed = seed
    candidate_process.select(setup.problem)
    return reference, candidate_process
