"""Finds out whether a race, or a use of unwritten memory, can change the output.

So far each thread has run until it had to wait. A second process interleaves their accesses.
"""

from collections.abc import Callable
from functools import partial

from verification.cuda.call import Schedule
from verification.tasks.operators.candidate_process import CandidateProcess, Emulation
from verification.tasks.operators.checker import SIGNED, Checker, WrongValuesError
from verification.tasks.operators.emulation.reports import described, may_be_a_spare_load
from verification.tasks.operators.sizes.blame import Blame
from verification.tasks.operators.sizes.trials import Hazard, Trials

# The bytes fill unwritten memory. As floats they are very negative, very large, and not a number.
_SCHEDULES = (Schedule.RANDOM, 0xCD), (Schedule.LOCKSTEP, 0x4D), (Schedule.ONE_BY_ONE, 0xFF)
_SEEDS_A_SCHEDULE = 2


def try_other_schedules(trials: Trials, start: Callable[[], CandidateProcess]) -> list[str]:
    """Returns warnings for the hazards that changed nothing, or raises the verdict."""
    checker, usual, hazards = trials.checker, trials.checker.candidate, [*trials.hazards.values()]
    by_setting: dict[str, Hazard] = {}
    for each in (each for each in hazards if each.finding.severity == "error"):
        by_setting.setdefault(repr([each.size, each.configuration]), each)
    if by_setting:
        checker.candidate = other = start()
        other.seed, other.replaces_weights = usual.seed, usual.replaces_weights
    try:
        for each in by_setting.values():
            check = partial(_check_under_each_schedule, checker, each)
            if fault := trials.attempt(each.size, check):
                raise Blame(trials, each.size, fault).confirm(check, tries=1)
    finally:
        checker.candidate = usual
    is_tritons = not usual.builds.has_extension_on_emulator
    kept = (x.finding for x in hazards if not (is_tritons and may_be_a_spare_load(x.finding)))
    return [f"{described(each)}. No schedule changed the output" for each in kept]


def _check_under_each_schedule(checker: Checker, hazard: Hazard) -> None:
    for schedule, poison in _SCHEDULES * _SEEDS_A_SCHEDULE:
        checker.candidate.emulation = Emulation(None, hazard.configuration, schedule, poison)
        try:
            checker.check_one(SIGNED)
        except WrongValuesError as fault:
            finding = hazard.finding
            text = f"{described(finding)}. That changes the output under the {schedule} schedule"
            place = finding.places[0]._asdict() if finding.places else {}
            facts = {**(fault.counterexample or {}), **place}
            raise WrongValuesError(f"{text}: {fault}", facts, fault.variation) from None
