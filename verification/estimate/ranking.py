"""How an estimate goes into a verdict, and how candidates are ranked on it."""

from verification.core.objective import Objective
from verification.core.task import Findings
from verification.estimate.gpus import GpuModel
from verification.estimate.words import Estimate, caveats_of, headline, hints_of

OBJECTIVE = Objective("estimated_microseconds", "µs, estimated", target_speedup=2, highest_reward=3)


def device_in_variant(gpu: GpuModel) -> str:
    """Estimates for different GPUs are not ranked together, nor with times."""
    return f"emulator, estimated for {gpu.name}"


def add_estimate(findings: Findings, estimate: Estimate) -> str:
    """Returns its headline."""
    findings.metrics |= {"estimate": estimate, OBJECTIVE.metric: estimate[OBJECTIVE.metric]}
    findings.notes += caveats_of(estimate)
    findings.notes += (f"Hint: {each}" for each in hints_of(estimate)[:1])
    return headline(estimate)
