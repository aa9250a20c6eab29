"""A control is a known-good kernel. If it fails too, a fault is the machine's."""

from verification.core.errors import NotEvaluatedError
from verification.cuda.gpu import Gpu

_REMEDIES = {
    "too old": "Update the driver, or install a PyTorch that is built for an older CUDA",
    "driver version is insufficient": "Update the driver, or install an older CUDA toolkit",
    "busy or unavailable": "Judging takes two processes, so the compute mode must be Default",
    "out of memory": "End the processes that hold the GPU's memory: nvidia-smi lists them",
    "Python.h": "Install Python's headers: apt install python3-dev",
    "no kernel image": "Install a PyTorch that is built for this GPU",
    "No space left": "Free some space in the temporary folder, or name another in TMPDIR",
}
_OTHERWISE = "Run make gpu-check, and attach the file that it writes to a bug report"


class ControlError(NotEvaluatedError):
    def __init__(self, kind: str, gpu: Gpu, step: str, cause: object, output: str) -> None:
        self.failure = f"a known-good {kind} kernel fails on the {gpu.name}, in {step}: {cause}"
        remedies = (remedy for sign, remedy in _REMEDIES.items() if sign in self.failure + output)
        self.remedy = next(remedies, _OTHERWISE)
        super().__init__(f"{self.failure.rstrip('.')}. {self.remedy}")
