"""Estimates a call's time at the problem's own size, from sampled blocks and with no values."""

import math
import time
from collections.abc import Iterator

from verification.core.errors import UnjudgedError
from verification.core.task import RejectedError
from verification.core.timing import bandwidth_floor
from verification.cuda.ptx.syntax import Place
from verification.estimate.counts import NoEstimateError
from verification.estimate.gpus import GpuModel
from verification.estimate.profiler import Emulated, estimate_from
from verification.estimate.report import Data
from verification.tasks.operators.candidate_process import CandidateProcess, Emulation
from verification.tasks.operators.languages import OtherDeviceError
from verification.tasks.operators.reference import Footprint
from verification.tasks.operators.sizes.trials import Trials


def estimate_at_own_size(trials: Trials, gpu: GpuModel, autotune_seconds: float) -> Data:
    """An autotuner would take its fastest configuration. Raises `NoEstimateError`."""
    process, deadline = trials.checker.candidate, time.monotonic() + autotune_seconds
    estimates, configuration, configurations = list[Data](), 0, 1
    while configuration < configurations and (not estimates or time.monotonic() < deadline):
        process.emulation = Emulation(configuration=configuration)
        try:
            process.profile(trials.planner.problem_at(trials.planner.own), gpu)
        except (RejectedError, UnjudgedError, OtherDeviceError) as error:
            raise NoEstimateError(f"with no values at its own size, {error}"[:300]) from None
        estimate = estimate_from(_emulated(process), gpu, trials.candidate.files)
        tuners = process.observed.tuners
        estimates.append(estimate | {"configurations": {x: tuners[x][1] for x in tuners}})
        configurations = max((count for count, _ in tuners.values()), default=1)
        configuration += 1
    return min(estimates, key=lambda each: each["estimated_microseconds"])


def doubt_about(estimate: Data, reference: Footprint, gpu: GpuModel) -> str | None:
    """The candidate's own process did the counting. As with a time, half the floor is allowed."""
    outputs = reference.outputs or ()
    element_bytes = min((each.kind.itemsize for each in outputs), default=1)
    elements = sum(map(math.prod, reference.input_shapes)) + sum(x.elements for x in outputs)
    floor = bandwidth_floor(element_bytes * elements, 1e9 * gpu.dram_gigabytes_a_second)
    is_below = estimate["estimated_microseconds"] < floor / 2
    return f"moving its inputs and outputs alone takes {floor:,.1f} µs" if is_below else None


def _emulated(process: CandidateProcess) -> Iterator[Emulated]:
    """PyTorch's own operations belong to no library."""
    reports = process.observed.reports
    for number, library in enumerate(process.builds.libraries):
        own = [each for each in reports if each["library"] == number]
        yield Emulated(own, library.locate, library.spill_bytes)
    yield Emulated([each for each in reports if "operation" in each], Place, {})
