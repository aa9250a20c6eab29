"""The `vliw` task: its plans, its compiler, its inspector's findings and its prompts."""

from backend.entries import Figures, TaskEntry
from verification.core.verdict import Verdict


def _slot_use(verdict: Verdict) -> Figures:
    shares = verdict.metrics.get("slot_use") or {}
    return Figures("slot use", {engine: f"{x:.0%}" for engine, x in shares.items()}, shares)


ENTRY = TaskEntry(
    "backend.tasks.vliw.kit:VliwKit",
    ("verification.tasks.vliw.options:VliwOptions",),
    summary="A Python builder of a tree walk, for a simulated VLIW SIMD machine",
    figures=_slot_use,
    counts=("cycles",),
    variant_option="shape",
    publishing_note="It holds vliw programs, which the challenge's authors ask you not to publish.",
)
