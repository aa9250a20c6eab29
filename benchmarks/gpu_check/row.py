"""What one hardware check reports."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

RESULTS = Path("results")
NO_GPU, NOT_INSTALLED = "no GPU", "not installed"


class Row(NamedTuple):
    emulator: str
    gpu: str
    ok: bool

    @property
    def outcome(self) -> str:
        if not self.ok:
            return "FAILED"
        return "skipped" if self.gpu in (NO_GPU, NOT_INSTALLED) else "ok"


NamedChecks = Iterator[tuple[str, Callable[[], Row]]]
