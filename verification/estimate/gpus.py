"""The GPUs that a time can be estimated for.

Rates and sizes are from NVIDIA's data sheets and its programming guide. L2 bandwidths and the
latencies are not given there, and are round figures from published microbenchmarks.
"""

from dataclasses import dataclass

from verification.core.options import choice
from verification.cuda.device_code.targets import TARGETS, Target

DEFAULT_GPU, NO_ESTIMATE = "h100", "none"
SCHEDULERS = 4


@dataclass(frozen=True)
class GpuModel:
    """Lanes and rates are one multiprocessor's, for each cycle. Latencies are in cycles."""

    name: str
    architecture: str
    multiprocessors: int
    gigahertz: float
    fp32_lanes: int
    fp64_lanes: int
    tensor_flop: int
    """On dense 16-bit factors, with sums in float."""
    load_store_lanes: int
    l1_bytes_a_cycle: int
    l1_kilobytes: int
    """Shared memory is carved out of it."""
    l2_megabytes: int
    l2_gigabytes_a_second: int
    dram_gigabytes_a_second: int
    l2_latency: int
    dram_latency: int
    pcie_gigabytes_a_second: int

    @property
    def target(self) -> Target:
        return TARGETS[self.architecture]

    @property
    def cycles_a_microsecond(self) -> float:
        return 1000 * self.gigahertz

    @property
    def peak_instructions(self) -> float:
        """Of whole warps, each second."""
        return SCHEDULERS * self.multiprocessors * self.gigahertz * 1e9

    def peak_flops(self, *, on_tensor_cores: bool) -> float:
        each = self.tensor_flop if on_tensor_cores else 2 * self.fp32_lanes
        return each * self.multiprocessors * self.gigahertz * 1e9


GPUS = {
    "h100": GpuModel("H100", "sm_90", 132, 1.98, 128, 64, 4096, 32, 128, 256, 50, 5500, 3350, 280, 700, 50),
    "a100": GpuModel("A100", "sm_80", 108, 1.41, 64, 32, 2048, 32, 128, 192, 40, 4000, 1555, 210, 520, 25),
    "a6000": GpuModel("RTX A6000", "sm_86", 84, 1.80, 128, 2, 1024, 16, 128, 128, 6, 2000, 768, 220, 480, 25),
    "rtx4090": GpuModel("RTX 4090", "sm_89", 128, 2.52, 128, 2, 512, 16, 128, 128, 72, 5000, 1008, 280, 600, 25),
    "t4": GpuModel("T4", "sm_75", 40, 1.59, 64, 2, 1024, 16, 64, 96, 4, 1270, 320, 190, 430, 12),
}  # fmt: skip


def estimate_option(*, may_be_off: bool = True) -> str:
    titles = {name: each.name for name, each in GPUS.items()}
    titles |= {NO_ESTIMATE: "No estimate"} if may_be_off else {}
    return choice(DEFAULT_GPU, "The GPU that a time is estimated for.", titles)
