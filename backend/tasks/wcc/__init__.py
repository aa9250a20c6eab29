"""The `wcc` task: its files, its search and its prompts."""

from backend.entries import Figures, TaskEntry
from verification.core.verdict import Verdict


def counters_of(verdict: Verdict) -> Figures:
    """What the emulator counted on the ranked graph."""
    names = ("warp_instructions", "divergence", "memory_sectors", "atomics", "launches")
    texts = {
        name.replace("_", " "): f"{value:.0%}" if name == "divergence" else f"{value:,}"
        for name in names
        if (value := verdict.metrics.get(name)) is not None
    }
    return Figures("counted", texts)


ENTRY = TaskEntry(
    "backend.tasks.wcc.kit:WccKit",
    ("verification.tasks.wcc.options:WccOptions", "backend.tasks.hardware:HardwareOptions"),
    extras=("cuda",),
    summary="CUDA that finds a graph's connected components",
    figures=counters_of,
    for_an_estimate={"device": "emulator", "estimate_for": None},
    counts=("modelled_cost",),
)
