"""The `operator` task: its files, its search, its prompts, and folders of problems."""

from backend.entries import Figures, TaskEntry
from verification.core.options import Setting
from verification.core.verdict import Verdict
from verification.tasks.operators.options import SHIPPED


def _differences(verdict: Verdict) -> Figures:
    """How far the outputs are from the reference's."""
    found = verdict.metrics
    sizes = {x: f"{found[x]:.3g}" for x in ("max_diff", "mean_diff") if found.get(x) is not None}
    return Figures("differs", sizes | dict.fromkeys(filter(found.get, ("has_nan", "has_inf")), ""))


def settings_for(problem: str) -> dict[str, Setting] | None:
    if problem in SHIPPED:
        return {"example": problem, "problem_file": None}
    return {"problem_file": problem} if problem.lower().endswith(".py") else None


ENTRY = TaskEntry(
    "backend.tasks.operators.kit:OperatorKit",
    (
        "verification.tasks.operators.options:ProblemOptions",
        "backend.tasks.hardware:HardwareOptions",
    ),
    extras=("cuda", "operators"),
    summary="A ModelNew in Triton, CUDA or C++ that replaces a PyTorch model",
    figures=_differences,
    for_an_estimate={"device": "cpu", "estimate_for": None},
    strictness=("epsilon", "delta", "rtol", "atol", "allow_tf32", "inputs"),
    problems=tuple(SHIPPED),
    settings_for=settings_for,
)
