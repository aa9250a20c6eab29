"""One call of a candidate under Nsight Compute."""

from dataclasses import replace
from pathlib import Path

from verification.core.candidate import Candidate
from verification.core.task import RejectedError
from verification.cuda.gpu import Gpu
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.profilers import ProfilerError, measure
from verification.cuda.toolchain import ToolchainError
from verification.sandbox import SandboxError, Tracer
from verification.tasks.wcc.builder import CudaBuilder
from verification.tasks.wcc.case import Case
from verification.tasks.wcc.device import DeviceError, Fault
from verification.tasks.wcc.inputs import CHOSEN
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.own_files import chosen_graph


def profile_call(candidate: Candidate, options: WccOptions, cache: Path, gpu: Gpu) -> Profile:
    def call(tracer: Tracer) -> None:
        try:
            builder = CudaBuilder(cache, options.compile_seconds)
            device = replace(builder.on_gpu(builder.compile(candidate, gpu), gpu), tracer=tracer)
            with gpu.alone():
                (run,) = device.run([Case(chosen_graph(options), CHOSEN, "the ranked graph")])
        except (RejectedError, ToolchainError, DeviceError, SandboxError) as error:
            raise ProfilerError(str(error)) from None
        if isinstance(run.result, Fault):
            raise ProfilerError(run.result.message)

    return measure(call)
