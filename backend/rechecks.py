"""What a second verdict on a candidate says about the first."""

from verification.verdict import Status, Verdict

RECHECK = "recheck"

# Counts are exact. A time must move by more than the margin that rewards have.
_COUNTS, _TIMES, _MARGIN = ("cycles", "modelled_cost"), ("call_microseconds", "speedup"), 0.05


def overturns(after: Verdict, before: Verdict) -> bool:
    """A wrong answer counts from any device. Another's limits say nothing about this one's."""
    is_fault = after.status not in (Status.CORRECT, Status.NOT_EVALUATED)
    is_telling = after.status is Status.INCORRECT or after.variant == before.variant
    return before.correct and is_fault and is_telling


def describe(before: Verdict, after: Verdict) -> list[str]:
    """Nothing if the two agree."""
    pairs = {
        "status": (before.status.value, after.status.value),
        "device": (before.device, after.device),
    }
    changes = [f"{name} {old} → {new}" for name, (old, new) in pairs.items() if old != new]
    if before.status != after.status:
        return [*changes, after.message]
    for name in (*_COUNTS, *_TIMES):
        old, new = before.metrics.get(name), after.metrics.get(name)
        if old and new and abs(new / old - 1) > (_MARGIN if name in _TIMES else 0):
            changes.append(f"{name.replace('_', ' ')} {old:,.6g} → {new:,.6g}")
    if before.reward != after.reward:
        changes.append(f"reward {before.reward:.4g} → {after.reward:.4g}")
    return changes
