"""How much a sandboxed command may use."""

from dataclasses import dataclass
from enum import Enum, auto

MEGABYTE = 2**20


class Breach(Enum):
    TIME = auto()
    MEMORY = auto()
    PROCESSES = auto()
    OUTPUT = auto()
    RESULT = auto()
    DISK = auto()


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    memory_bytes: int = 2048 * MEGABYTE
    processes: int = 32
    threads: int = 256
    output_bytes: int = 16 * MEGABYTE
    result_bytes: int = 128 * MEGABYTE
    disk_bytes: int = 256 * MEGABYTE
    files: int = 4096
    kept_output_bytes: int = 8192
    """Only the end of its output is kept."""

    def describe(self, breach: Breach) -> str:
        """Completes a sentence that begins with what was run."""
        return {
            Breach.TIME: f"ran for more than {self.seconds:g} s",
            Breach.MEMORY: f"used more than {self.memory_bytes // MEGABYTE:,} MB of memory",
            Breach.PROCESSES: f"started more than {self.processes} processes "
            f"or {self.threads} threads",
            Breach.OUTPUT: f"printed more than {self.output_bytes // MEGABYTE} MB of output",
            Breach.RESULT: f"returned more than {self.result_bytes // MEGABYTE} MB",
            Breach.DISK: f"wrote more than {self.disk_bytes // MEGABYTE} MB "
            f"or {self.files:,} files",
        }[breach]
