"""Checks what can be checked at the problem's own size, where no tensor's values would fit.

That is the outputs' shapes, each launch, and the addresses in the blocks at each grid's corners.
"""

from verification.core.errors import UnjudgedError
from verification.core.task import RejectedError
from verification.core.verdict import Status
from verification.tasks.operators.candidate_process import DeviceFaultError
from verification.tasks.operators.compare import mismatch_in_form
from verification.tasks.operators.guest_client import GuestError, layouts_in
from verification.tasks.operators.languages import OtherDeviceError
from verification.tasks.operators.sizes.trials import Trials


def survey(trials: Trials) -> None:
    """Raises `RejectedError` for a fault that no input could avoid."""
    planner, process = trials.planner, trials.checker.candidate
    expected = planner.own_footprint.outputs
    if not trials.is_emulated:
        return
    try:
        answer = process.survey(planner.problem_at(planner.own))
        if mismatch := expected and mismatch_in_form(layouts_in(answer), expected):
            raise RejectedError(Status.INCORRECT, mismatch.message, mismatch.facts)
        if not answer.get("launches"):
            raise RejectedError(Status.INCORRECT, "it ran no kernel of its own")
    except (UnjudgedError, GuestError, OtherDeviceError):
        return
    except RejectedError as fault:
        is_built = fault.status is not Status.BUILD_ERROR
        # It may have been waiting for a block that did not run, or have touched too much memory.
        is_stuck = isinstance(fault, DeviceFaultError) and fault.kind == "deadlock"
        if is_built and (is_stuck or process.guest.has_ended or process.builds.reads_on_host):
            trials.doubted = fault
            return
        raise trials.located(planner.own, fault) from None
    trials.surveyed = trials.surveyed or process.observed
