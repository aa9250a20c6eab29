"""Runs a check at one size, and says which size a fault was seen at."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from verification.core.candidate import Candidate
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.emulator.findings import Finding
from verification.tasks.operators.checker import SIGNED, Checker
from verification.tasks.operators.emulation.reports import Observed
from verification.tasks.operators.languages import Device, OtherDeviceError
from verification.tasks.operators.reference import ProblemError, Variation
from verification.tasks.operators.sizes.planner import Budget, Size, SizePlanner

Check = Callable[[], None]

LARGE_CALL = 100_000_000
"""The instructions of one call at a size that only a few inputs are drawn at."""
OVERRUN = 4
"""A call is given up when it has taken this many times what was planned."""

_MOST_ELEMENTS, _LEAST_INSTRUCTIONS_A_UNIT = 4_000_000, 0.25


class Hazard(NamedTuple):
    finding: Finding
    size: Size
    configuration: int


@dataclass
class Trials:
    candidate: Candidate
    planner: SizePlanner
    checker: Checker
    surveyed: Observed | None = None
    """What ran at the problem's own size, where only a few blocks of each launch did."""
    doubted: RejectedError | None = None
    """A fault there that may have come from the lack of values."""
    last: Observed = field(default_factory=Observed)
    """What ran in the last brief check."""
    hazards: dict[object, Hazard] = field(default_factory=dict)
    instructions_a_unit: float = 8
    """For each unit of the reference's work."""

    @property
    def is_emulated(self) -> bool:
        return self.checker.candidate.device is Device.EMULATOR

    def attempt(self, size: Size, check: Check, most: int | None = None) -> Exception | None:
        """Returns the fault; but at the problem's own size it raises it. `most` is instructions."""
        process = self.checker.candidate
        process.emulation = replace(process.emulation, instructions=most)
        process.on_hazard = lambda each: self._note(each, size)
        try:
            self.checker.select(self.planner.problem_at(size))
            check()
        except ProblemError as fault:
            if size == self.planner.own or self.checker.reference.guest.has_ended:
                raise
            return fault
        except RejectedError as fault:
            if size == self.planner.own or str(fault) == str(self.doubted):
                raise self.located(self.planner.own, fault) from None
            return fault
        return None

    def check_briefly(self, variation: Variation = SIGNED) -> None:
        process = self.checker.candidate
        process.emulation = replace(process.emulation, covers=True)
        try:
            self.checker.check_one(variation)
        finally:
            process.emulation = replace(process.emulation, covers=False)
            self.last = process.observed
        if self.is_emulated and not process.builds.libraries:
            raise OtherDeviceError(Device.CPU)  # Its kernels are all C++.

    def calibrate(self, size: Size) -> None:
        """From the last brief check, which was at this size."""
        if self.last.instructions:
            ratio = self.last.instructions / max(self.planner.work_at(size), 1)
            self.instructions_a_unit = max(ratio, _LEAST_INSTRUCTIONS_A_UNIT)

    def budget(self, instructions: int) -> Budget:
        elements = _MOST_ELEMENTS * max(1, instructions / LARGE_CALL) ** 0.5
        return Budget(instructions / self.instructions_a_unit, elements)

    def located(self, size: Size, fault: RejectedError, more: str = "") -> RejectedError:
        planner, is_own = self.planner, size == self.planner.own
        is_only_size = planner.usual == planner.own and not planner.problem_at(size).sizes
        if is_own and (is_only_size or fault.status is Status.BUILD_ERROR):
            return fault
        where = f"at {'its own' if is_own else 'a smaller'} size {planner.describe(size)}"
        facts = {**(fault.counterexample or {}), "size": planner.values_at(size)}
        return RejectedError(fault.status, f"{where}, {fault}{more}", facts)

    def _note(self, finding: Finding, size: Size) -> None:
        hazard = Hazard(finding, size, self.checker.candidate.emulation.configuration)
        self.hazards.setdefault((finding.kind, frozenset(finding.places)), hazard)
