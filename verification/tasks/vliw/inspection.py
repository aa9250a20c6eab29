"""What one run of a program did in each cycle. Pages read it, so it loads no simulator."""

import io
import zipfile
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from verification.tasks.vliw.isa import ENGINES

INSPECTION_ARTIFACT = "inspection.npz"

# The start and the tail of a run are each this share of it.
_END_SHARE = 0.1
_MOST_BYTES = 2**28


@dataclass(frozen=True)
class Inspection:
    bundles: NDArray[np.int32]
    """The bundle that each cycle executed, or -1 if that had no slot."""
    slots: NDArray[np.uint8]
    """For each cycle, the slots filled on each engine."""
    live_words: NDArray[np.int16]
    """After each cycle, the words of scratch that will still be read."""
    critical_path: int
    """The longest chain of operations that leads to a result, each needing the one before."""

    @property
    def cycles(self) -> int:
        return len(self.bundles)

    def metrics(self) -> dict[str, Any]:
        end = int(self.cycles * _END_SHARE)
        stretches = {
            "slots": self.slots,
            "slots_at_start": self.slots[:end],
            "slots_at_tail": self.slots[self.cycles - end :],
        }
        return {
            **{
                name: dict(zip(ENGINES, x.sum(0).tolist(), strict=True))
                for name, x in stretches.items()
            },
            "end_cycles": end,
            "critical_path": self.critical_path,
            "peak_live_words": int(self.live_words.max(initial=0)),
        }

    def to_bytes(self) -> bytes:
        # Steps from one bundle to the next compress far better than their numbers.
        steps, file = np.diff(self.bundles, prepend=np.int32(0)), io.BytesIO()
        np.savez(file, steps=steps, slots=self.slots, live=self.live_words, path=self.critical_path)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Raises `ValueError` for anything else: it may have come with a recording."""
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
                    raise ValueError("it is too large")
            with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
                bundles = arrays["steps"].cumsum(dtype=np.int32)
                slots = arrays["slots"].astype(np.uint8).reshape(len(bundles), len(ENGINES))
                live = arrays["live"].astype(np.int16).reshape(len(bundles))
                return cls(bundles, slots, live, int(arrays["path"]))
        except (zipfile.BadZipFile, KeyError, TypeError, EOFError, MemoryError) as error:
            raise ValueError(str(error)) from None
