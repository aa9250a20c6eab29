"""Where a `vliw` program's cycles go, in words: for the inspector, and for language models."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from verification.tasks.vliw.isa import ENGINES, SCRATCH_SIZE, SLOT_LIMITS, VLEN

Metrics = Mapping[str, Any]

ARITHMETIC, CRITICAL_PATH = "alu and valu together", "critical path"

_SUBJECTS = {ARITHMETIC: "arithmetic", CRITICAL_PATH: "the critical path"}
_RELIEF = {
    "alu": "Move that work to valu, whose slots each do 8 lanes.",
    "valu": "Fold shifts and adds into multiply_add, or move some lanes to idle alu slots.",
    "load": "Keep values in scratch between rounds, and select among nodes that are loaded once.",
    "store": "Store only the final values, with vstore.",
    "flow": "Replace selects with arithmetic, and unroll loops.",
}
_IDLE, _FULL, _CROWDED, _EVEN, _TIGHT = 0.5, 0.85, 0.9, 0.98, 0.995


class Bound(NamedTuple):
    """No ordering of these operations can take fewer cycles."""

    name: str
    cycles: int


def bounds(metrics: Metrics) -> list[Bound]:
    slots = metrics["slots"]
    lanes, capacity = (each["alu"] + VLEN * each["valu"] for each in (slots, SLOT_LIMITS))
    found = [Bound(engine, -(-slots[engine] // SLOT_LIMITS[engine])) for engine in ENGINES]
    found.append(Bound(ARITHMETIC, -(-lanes // capacity)))
    if "critical_path" in metrics:  # Older verdicts have none.
        found.append(Bound(CRITICAL_PATH, metrics["critical_path"]))
    return found


def binding(all_bounds: Sequence[Bound]) -> Bound:
    name, least = max(all_bounds, key=lambda each: each.cycles)
    if name in ("alu", "valu") and (shared := dict(all_bounds)[ARITHMETIC]) >= _EVEN * least:
        return Bound(ARITHMETIC, shared)  # Neither of the two can take work from the other.
    return Bound(name, least)


def what_binds(metrics: Metrics) -> str:
    cycles, (name, least) = metrics["cycles"], binding(bounds(metrics))
    subject = _SUBJECTS.get(name, f"the {name} engine")
    if least < _FULL * cycles:
        return (
            f"Packing binds: {subject} needs the most, and that is only {least:,} of the "
            f"{cycles:,} cycles."
        )
    return f"{subject.capitalize()} binds: it needs {least:,} of the {cycles:,} cycles."


def findings(metrics: Metrics) -> Iterator[str]:
    cycles, slots, least = metrics["cycles"], metrics["slots"], dict(bounds(metrics))
    use = {engine: slots[engine] / (SLOT_LIMITS[engine] * cycles) for engine in ENGINES}
    busiest = max(use, key=use.__getitem__)
    yield what_binds(metrics)
    is_shared = busiest in ("alu", "valu") and min(use["alu"], use["valu"]) > _FULL
    relief = "alu and valu are both full, so only less arithmetic helps." if is_shared else ""
    yield (
        f"The busiest engine is {busiest}: its {slots[busiest]:,} operations alone need "
        f"{least[busiest]:,} cycles. {relief or _RELIEF[busiest]}"
    )
    if least.get(CRITICAL_PATH, 0) >= _FULL * cycles:
        yield (
            f"A chain of {least[CRITICAL_PATH]:,} operations each wait for the one before. "
            "Shorten it, or do not let one item's work depend on another's."
        )
    elif use[busiest] < _FULL:
        yield (
            f"A bundle holds {sum(slots.values()) / cycles:.1f} operations on average. "
            "Interleave independent items, and pack each operation into the earliest bundle "
            "that has room."
        )
    if least[busiest] < _TIGHT * cycles:
        yield from _ends(metrics, busiest, cycles - least[busiest])
    if not slots["valu"]:
        yield f"No vector operation is used. Work on {VLEN} items at once."
    if (peak := metrics.get("peak_live_words", 0)) > _CROWDED * SCRATCH_SIZE:
        yield f"At the peak {peak:,} scratch words are live, so little more work can overlap."
    idle = (f"{x} {SLOT_LIMITS[x] * cycles - slots[x]:,}" for x in use if use[x] < _IDLE)
    if listed := ", ".join(idle):
        yield f"Idle slots: {listed}."


def _ends(metrics: Metrics, engine: str, lost: int) -> Iterator[str]:
    if not (length := metrics.get("end_cycles")):
        return
    start, tail = (
        length - -(-metrics[key][engine] // SLOT_LIMITS[engine])
        for key in ("slots_at_start", "slots_at_tail")
    )
    if start + tail > lost / 2:
        yield (
            f"Of the {lost:,} cycles' worth that {engine} idles, {start:,} are in the first "
            f"{length:,} cycles and {tail:,} in the last. Start the first items sooner, and let "
            "more of them end together."
        )
