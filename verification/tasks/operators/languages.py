"""Where a candidate's kernels can run. Its text gives a first guess, which a run may correct."""

import re
from dataclasses import dataclass
from enum import StrEnum

from verification.core.candidate import Candidate

_TRITON = re.compile(r"^\s*(?:import\b[^#\n]*|from\s+)\btriton\b", re.MULTILINE)
_GPU_CODE = re.compile(
    r"\b__global__\b|\bcuda_sources\s*=\s*(?!\s|None|\[\]|''[^']|\"\"[^\"])"
    r"|\b(?:cublas|hipblas|rocblas|cudnn)[A-Z_]|\b(?:cub|thrust|cutlass)::"
)
_HIP = re.compile(r"\bhip/hip_|\bhipLaunchKernel|\b__builtin_amdgcn|\bkittens\.cuh")


class Device(StrEnum):
    GPU = "gpu"
    CPU = "cpu"
    EMULATOR = "emulator"
    INTERPRETER = "interpreter"
    """Triton's, for what the emulator lacks."""


class OtherDeviceError(Exception):
    """Running the candidate has shown that it must be judged elsewhere, from the start."""

    def __init__(self, device: Device, reason: str = "") -> None:
        """`Device.GPU` means a real one or whatever stands in for it."""
        super().__init__(reason)
        self.device = device


@dataclass(frozen=True)
class Languages:
    triton: bool
    gpu_extension: bool
    hip: bool

    @classmethod
    def of(cls, candidate: Candidate) -> "Languages":
        text = "\n".join(candidate.files.values())
        # A file for the CPU may import Triton and never use it.
        triton = bool(_TRITON.search(text)) and "jit" in text
        return cls(triton, bool(_GPU_CODE.search(text)), is_hip(text))

    @property
    def needs_gpu(self) -> bool:
        return self.triton or self.gpu_extension

    def target_for(self, arch: str) -> str:
        """CUDA compiles only for NVIDIA's, and HIP only for AMD's."""
        fits = not self.gpu_extension or arch.startswith("gfx") == self.hip
        return arch if arch != "auto" and fits else "gfx942" if self.hip else "sm_90"


def is_hip(code: str) -> bool:
    return bool(_HIP.search(code))
