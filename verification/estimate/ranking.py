"""How an estimate goes into a verdict, and how candidates are ranked on it."""

from verification.core.objective import Objective
from verification.core.task import Findings
from verification.estimate.gpus import GpuModel
from verification.estimate.words import Estimate, caveats_of, headline, hints_of

OBJECTIVE = Objective("estimated_microseconds", "µs, estimated", target_speedup=2, highest_reward=3)
COUNTS_CHECKED = "counts_checked_by"
"""The metric that says how counts were checked, which a candidate's host code could forge."""


def device_in_variant(gpu: GpuModel) -> str:
    """Estimates for different GPUs are not ranked together, nor with times."""
    return f"emulator, estimated for {gpu.name}"


def add_estimate(findings: Findings, estimate: Estimate) -> str:
    """Returns its headline."""
    findings.metrics |= {"estimate": estimate, OBJECTIVE.metric: estimate[OBJECTIVE.metric]}
    findings.notes += caveats_of(estimate)
    findings.notes += (f"Hint: {each}" for each in hints_of(estimate)[:1])
    return headline(estimate)


def note_check_of_counts(findings: Findings, method: str, failure: str | None) -> None:
    if failure:
        findings.notes.append(f"Its counts are unchecked, so no leaderboard ranks it: {failure}")
    else:
        findings.metrics[COUNTS_CHECKED] = method
