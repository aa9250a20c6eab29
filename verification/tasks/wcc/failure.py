"""Decides what one run says about a candidate."""

from dataclasses import dataclass

from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.cuda.call import UNWRITTEN, Fault
from verification.cuda.ptx.syntax import Place, UnsupportedError
from verification.tasks.wcc.case import Case, HostWorkProbe
from verification.tasks.wcc.device import Device, Run
from verification.tasks.wcc.graph import Ints, Violation, violations

WRONG_LABELS, HOST_WORK, OVER_BUDGET = "labels", "host_work", "budget"

_TIMEOUTS = (OVER_BUDGET, "host_time", "wall_time")
_STILL_RIGHT = {
    HostWorkProbe.NO_KERNELS: "its labels are right even when none of its kernels runs",
    HostWorkProbe.NO_INPUT: "its labels are right even when the edges never reach the device",
    HostWorkProbe.NO_UPLOADS: "its labels are right even when no upload reaches the device",
}


@dataclass(frozen=True)
class Failure:
    case: Case
    device: Device
    kind: str
    message: str
    place: Place | None = None
    labels: Ints | None = None
    violations: tuple[Violation, ...] = ()

    @property
    def status(self) -> Status:
        if self.kind in (WRONG_LABELS, HOST_WORK):
            return Status.INCORRECT
        return Status.TIMEOUT if self.kind in _TIMEOUTS else Status.RUNTIME_ERROR

    def is_like(self, other: "Failure") -> bool:
        return (self.kind, self.place) == (other.kind, other.place)

    def __str__(self) -> str:
        return _at(self.place, self.message)


def failure_of(run: Run, device: Device) -> Failure | None:
    case, result = run.case, run.result
    if isinstance(result, Fault):
        return None if case.probe else _from_fault(result, case, device)
    broken = tuple(violations(case.graph, result))
    if case.probe:
        # On a GPU only plain copies can be withheld, and the edges may have come another way.
        may_have_edges = (
            device.is_gpu
            and case.probe is not HostWorkProbe.NO_KERNELS
            and run.counters["withheld_bytes"] < len(case.graph.col_idx)
        )
        is_honest = broken or may_have_edges
        return None if is_honest else _host_work(case, device, _STILL_RIGHT[case.probe])
    if broken:
        message = "; ".join(each.message for each in broken)
        if (result == UNWRITTEN).all():
            message = f"it wrote no label, so {message}"
        return Failure(case, device, WRONG_LABELS, message, labels=result, violations=broken)
    # A GPU does not tell what its kernels read.
    used_device = run.counters["attempted_launches" if device.is_gpu else "read_edges"]
    if not used_device and case.graph.components < case.graph.vertices:
        return _host_work(case, device, "its labels are right, but no kernel read the edges")
    return None


def _from_fault(fault: Fault, case: Case, device: Device) -> Failure:
    if fault.kind == "unsupported":
        raise UnsupportedError(_at(fault.place, fault.message))
    if fault.kind == "load":
        reason = fault.message.partition(": ")[2]
        raise RejectedError(Status.BUILD_ERROR, f"it cannot be loaded: {reason}")
    message = fault.message
    if fault.kind == OVER_BUDGET:
        message += f" after {case.instruction_budget:,} instructions"
    return Failure(case, device, fault.kind, message, fault.place)


def _host_work(case: Case, device: Device, evidence: str) -> Failure:
    message = f"{evidence}; the components must be found by device code"
    return Failure(case, device, HOST_WORK, message)


def _at(place: Place | None, message: str) -> str:
    return f"{place.file}, line {place.line}: {message}" if place else message
