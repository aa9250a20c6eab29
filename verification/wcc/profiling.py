"""One call of a candidate under Nsight Compute."""

from dataclasses import replace
from pathlib import Path

from verification.candidate import Candidate
from verification.cuda.gpu import Gpu
from verification.cuda.toolchain import ToolchainError
from verification.profiles.profile import Profile
from verification.profiles.profilers import ProfilerError, measure
from verification.sandbox import SandboxError, Tracer
from verification.task import RejectedError
from verification.wcc.case import Case
from verification.wcc.device import DeviceError, Fault
from verification.wcc.inputs import CHOSEN
from verification.wcc.options import WccOptions
from verification.wcc.own_files import chosen_graph
from verification.wcc.workshop import Workshop


def profile_call(candidate: Candidate, options: WccOptions, cache: Path, gpu: Gpu) -> Profile:
    def call(tracer: Tracer) -> None:
        try:
            workshop = Workshop(cache, options.compile_seconds)
            device = replace(workshop.on_gpu(workshop.compile(candidate, gpu), gpu), tracer=tracer)
            with gpu.alone():
                (run,) = device.run([Case(chosen_graph(options), CHOSEN, "the ranked graph")])
        except (RejectedError, ToolchainError, DeviceError, SandboxError) as error:
            raise ProfilerError(str(error)) from None
        if isinstance(run.result, Fault):
            raise ProfilerError(run.result.message)

    return measure(call)
