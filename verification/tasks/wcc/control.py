"""Runs the baseline on a GPU, in the real sandbox, to tell the machine's faults apart."""

from collections.abc import Sequence

from verification.core.errors import NotEvaluatedError
from verification.core.task import RejectedError
from verification.cuda.control import ControlError
from verification.cuda.gpu import Gpu
from verification.sandbox import SandboxError
from verification.tasks.wcc.case import Case
from verification.tasks.wcc.checker import Checker
from verification.tasks.wcc.device import CudaBuilder
from verification.tasks.wcc.levels import preset


def run_control(builder: CudaBuilder, gpu: Gpu, cases: Sequence[Case]) -> None:
    """Call it with the GPU's lock. Raises `ControlError`, which names the step that failed."""
    try:
        step = "building it"
        checker = Checker(builder.on_gpu(builder.compile(preset("baseline"), gpu), gpu))
        step = "opening the GPU"
        checker.check(cases)
    except (RejectedError, NotEvaluatedError, SandboxError) as error:
        raise ControlError("CUDA", gpu, step, error, "") from None
    if checker.failure:
        raise ControlError("CUDA", gpu, "running it", checker.failure, checker.device.runner.output)
