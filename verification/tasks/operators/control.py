"""Runs a known-good kernel on a GPU, in the real sandbox, to tell the machine's faults apart."""

from contextlib import ExitStack
from pathlib import Path

from verification.core.candidate import Candidate
from verification.core.errors import NotEvaluatedError
from verification.core.task import RejectedError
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
_REMEDIES = {
    "too old": "Update the driver, or install a PyTorch that is built for an older CUDA",
    "busy or unavailable": "Judging takes two processes, so the compute mode must be Default",
    "out of memory": "End the processes that hold the GPU's memory: nvidia-smi lists them",
    "Python.h": "Install Python's headers: apt install python3-dev",
    "no kernel image": "Install a PyTorch that is built for this GPU",
    "No space left": "Free some space in the temporary folder, or name another in TMPDIR",
}


class ControlError(NotEvaluatedError):
    def __init__(self, failure: str, output: str) -> None:
        remedies = (remedy for sign, remedy in _REMEDIES.items() if sign in failure + output)
        self.failure, self.remedy = failure, next(remedies, "")
        super().__init__(". ".join(filter(None, (failure, self.remedy))))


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
            failure = f"a known-good {language} kernel fails on the {gpu.name}, in {step}: {error}"
            raise ControlError(failure, kernel.guest.process.output) from None
