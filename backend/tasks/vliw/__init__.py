"""The `vliw` task: its plans, its compiler, its inspector's findings and its prompts."""

import re

from backend.entries import Figures, TaskEntry
from verification.core.verdict import Verdict

_VARIANT = re.compile(r"(\d{1,9}),(\d{1,9}),(\d{1,9})( with indices)?")


def _slot_use(verdict: Verdict) -> Figures:
    shares = verdict.metrics.get("slot_use") or {}
    return Figures("slot use", {engine: f"{x:.0%}" for engine, x in shares.items()}, shares)


def variant_in_words(variant: str) -> str:
    if not (found := _VARIANT.fullmatch(variant)):
        return variant  # An imported recording may name any.
    height, batch, rounds, indices = found.groups()
    words = f"tree height {height}, batch {int(batch):,}, {int(rounds):,} rounds"
    return words + ", with indices" * bool(indices)


ENTRY = TaskEntry(
    "backend.tasks.vliw.kit:VliwKit",
    ("verification.tasks.vliw.options:VliwOptions",),
    summary="A Python builder of a tree walk, for a simulated VLIW SIMD machine",
    figures=_slot_use,
    counts=("cycles",),
    variant_option="shape",
    variant_in_words=variant_in_words,
    publishing_note="It holds vliw programs, which the challenge's authors ask you not to publish.",
)
