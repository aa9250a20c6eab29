"""The GPU architectures that code is compiled for, and how many threads fit on each."""

import math
from dataclasses import dataclass

_KILOBYTE = 1024
# Alike on all of them: four schedulers, each with 512 registers a lane, given out in eights.
_SCHEDULERS, _REGISTERS_A_LANE, _REGISTER_STEP = 4, 512, 8


@dataclass(frozen=True)
class Target:
    """An architecture. Its limits are those of one multiprocessor, or one compute unit."""

    name: str
    example: str
    warps: int
    blocks: int
    shared_kilobytes: int
    shared_step: int
    reserved_bytes: int = 0
    """The shared memory that the driver takes for each block."""

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    @property
    def warp_size(self) -> int:
        return 64 if self.is_amd else 32

    @property
    def shared_bytes_a_block(self) -> int:
        return self.shared_kilobytes * _KILOBYTE - self.reserved_bytes

    def occupancy(self, threads: int, registers: int, shared_bytes: int) -> tuple[float, str]:
        """The share of its warps that such blocks can fill, and what keeps out one block more."""
        warps = math.ceil(threads / self.warp_size)
        per_scheduler = _REGISTERS_A_LANE // _rounded_up(registers, _REGISTER_STEP)
        shared = _rounded_up(shared_bytes + self.reserved_bytes, self.shared_step)
        fitting = {
            "block size": min(self.blocks, self.warps // warps),
            "registers": _SCHEDULERS * per_scheduler // warps,
            "shared memory": self.shared_kilobytes * _KILOBYTE // shared,
        }
        limit = min(fitting, key=fitting.__getitem__)
        share = fitting[limit] * warps / self.warps
        return share, "" if share == 1 else limit


def _rounded_up(number: int, step: int) -> int:
    return max(math.ceil(number / step), 1) * step


TARGETS = {
    each.name: each
    for each in (
        Target("sm_70", "V100", 64, 32, 96, 256),
        Target("sm_75", "T4", 32, 16, 64, 256),
        Target("sm_80", "A100", 64, 32, 164, 128, 1024),
        Target("sm_86", "A10", 48, 16, 100, 128, 1024),
        Target("sm_89", "L4", 48, 24, 100, 128, 1024),
        Target("sm_90", "H100", 64, 32, 228, 128, 1024),
        Target("gfx942", "MI300X", 32, 32, 64, 512),
        Target("gfx950", "MI355X", 32, 32, 160, 1280),
    )
}
TARGET_TITLES = {name: f"{name} ({each.example})" for name, each in TARGETS.items()}
