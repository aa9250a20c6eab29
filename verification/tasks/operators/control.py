"""Runs a known-good kernel on a GPU, in the real sandbox, to tell the machine's faults apart."""

from contextlib import ExitStack
from pathlib import Path

from verification.core.candidate import Candidate
from verification.core.errors import NotEvaluatedError
from verification.core.task import RejectedError
from verification.cuda.control import ControlError
from verification.cuda.gpu import Gpu
from verification.sandbox import SandboxError
from verification.tasks.operators.candidate_process import CandidateProcess
from verification.tasks.operators.compare import Comparison
from verification.tasks.operators.languages import Device
from verification.tasks.operators.options import ProblemOptions
from verification.tasks.operators.problem import Problem, Setup
from verification.tasks.operators.reference import Reference, Variation

LANGUAGES = ("CUDA", "Triton")

_CONTROLS = Path(__file__).with_name("controls")


def run_control(language: str, gpu: Gpu, cache: Path) -> None:
    """Raises `ControlError`, which names the step that failed."""
    options = ProblemOptions(problem_file=_CONTROLS / "problem.py")
    setup = Setup(problem := Problem.of(options), options, gpu, cache)
    source = (_CONTROLS / f"in_{language.lower()}.py").read_text("utf-8")
    with ExitStack() as cleanup:
        turn = cleanup.enter_context(ExitStack())
        reference = Reference(cleanup, setup)
        kernel = CandidateProcess(cleanup, Candidate.of("control.py", source), setup, Device.GPU)
        try:
            step = "building it"
            kernel.load(problem)
            step = "opening the GPU"
            turn.enter_context(gpu.alone())
            reference.open_gpu()
            step = "running PyTorch's own operations"
            reference.select(problem)
            sample = reference.sample(0, Variation())
            step = "running it"
            kernel.select(problem)
            outputs = kernel.outputs_of(kernel.call(sample.inputs, "check"), sample.outputs)
            if mismatch := Comparison(None, None).mismatch(outputs, sample.outputs):
                raise NotEvaluatedError(mismatch.message)
        except (RejectedError, NotEvaluatedError, SandboxError) as error:
            raise ControlError(language, gpu, step, error, kernel.guest.process.output) from None
