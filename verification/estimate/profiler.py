"""Asks the emulator's profiler for counts, and makes an estimate of what it reports."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from verification.cuda.ptx.syntax import Place
from verification.estimate.counts import Locate, NoEstimateError, Report, launches_in
from verification.estimate.gpus import GpuModel
from verification.estimate.report import Data, estimate_call

OBSERVER = "Profiler"
UNLIMITED = 2**62


class Emulated(NamedTuple):
    """What one emulator reported."""

    reports: Sequence[Report]
    locate: Locate
    spill_bytes: Mapping[str, int]
    """By each kernel's symbol, from ptxas."""


def observer_settings(gpu: GpuModel, traced: int, run: int) -> str:
    """In thread-instructions: the most to count in a launch, and the most to run in all."""
    return f"{gpu.multiprocessors} {traced} {run}"


def estimate_from(emulated: Iterable[Emulated], gpu: GpuModel, files: Mapping[str, str]) -> Data:
    """Raises `NoEstimateError`. Host code shares the profiler's process, so it may say anything."""
    emulated, lines = list(emulated), {name: text.split("\n") for name, text in files.items()}

    def quote(place: Place) -> str:
        return "".join(lines.get(place.file, [])[place.line - 1 : place.line])[:300]

    try:
        launches = [
            replace(launch, spill_bytes=each.spill_bytes.get(launch.symbol, 0))
            for each in emulated
            for launch in launches_in(each.reports, each.locate)
        ]
        return estimate_call(launches, [x for each in emulated for x in each.reports], gpu, quote)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise NoEstimateError(f"its counts cannot be used: {error}"[:200]) from error
