"""An estimate in words, for verdicts, terminals and prompts."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

Estimate = Mapping[str, Any]

_MOST_PARTS = 6


def duration(microseconds: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= size:
            return f"{microseconds / size:.3g} {unit}"
    return f"{microseconds:.3g} µs"


def headline(estimate: Estimate) -> str:
    time, gpu = duration(estimate["estimated_microseconds"]), estimate["estimated_for"]
    return f"An estimated {time} on the {gpu}, bound by {estimate['bound_by']}"


def hints_of(estimate: Estimate) -> list[str]:
    """The one that saves most comes first."""
    several = len({line["file"] for x in estimate["kernels"] for line in x["lines"]} - {""}) > 1
    return [
        f"{each['file']}, " * bool(several and each["file"]) + describe_hint(each)
        for each in estimate["hints"]
    ]


def describe_hint(hint: Mapping[str, Any]) -> str:
    return f"{hint['message']} (saves about {duration(hint['saves_microseconds'])})"


def parts_of(estimate: Estimate) -> Iterator[str]:
    for each in estimate["kernels"]:
        yield (
            f"{_part(each, each['launches'])}; {each['blocks']:,} blocks of {each['threads']} "
            f"threads, {each['registers']} registers, {each['achieved_occupancy']:.0%} occupancy, "
            f"L2 hit rate {each['l2_hit_rate']:.0%}"
        )
    yield from (_part(each, each["count"]) for each in estimate["other_work"])


def caveats_of(estimate: Estimate) -> Iterator[str]:
    if unsure := [each["name"] for each in estimate["kernels"] if each["depends_on_values"]]:
        yield f"The estimate takes as 0 the values that steer {', '.join(dict.fromkeys(unsure))}"


def feedback_on(metrics: Mapping[str, Any]) -> list[str]:
    """For a language model: what takes the time, and then the hints."""
    if not (estimate := metrics.get("estimate")):
        return []
    parts = "; ".join(islice(parts_of(estimate), _MOST_PARTS))
    return [f"Estimated: {parts}.", *(f"{each}." for each in hints_of(estimate))]


def _part(part: Estimate, count: int) -> str:
    name = part["name"] + f" ({count:,} times)" * (count > 1)
    return f"{name}: {duration(part['estimated_microseconds'])}, bound by {part['bound_by']}"
