"""A profile and its hints. A figure that the profiler did not give is absent, and never zero."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from verification.cuda.device_code.kernel import short_name

Figures = Mapping[str, float]

# Over several launches these are summed or the largest. The rest are averaged over their time.
_SUMMED = ("microseconds", "local_accesses")
_LARGEST = ("registers", "shared_bytes", "threads", "scratch_bytes")
_LOW_OCCUPANCY_PERCENT, _BUSY_PERCENT = 50, 80
_MUCH_SHARED_BYTES, _SMALL_BLOCK = 48 * 1024, 64
_SMALL_SHARE = 0.1
_MOST_KERNELS = 5


@dataclass(frozen=True)
class KernelProfile:
    name: str
    launches: int
    figures: Figures


@dataclass(frozen=True)
class Profile:
    profiler: str
    device: str | None
    kernels: Sequence[KernelProfile]
    """The longest first."""
    imported_from: str | None = None
    """The files' names, unless it was measured here."""
    notes: Sequence[str] = ()
    """The cells that could not be read."""

    @property
    def microseconds(self) -> float:
        return sum(each.figures.get("microseconds", 0) for each in self.kernels)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        kernels = [KernelProfile(**each) for each in data["kernels"]]
        return cls(**{**data, "kernels": kernels, "notes": tuple(data.get("notes", ()))})


class Launches(NamedTuple):
    """One launch of a kernel, or the average of several."""

    kernel: str
    figures: Mapping[str, float | None]
    number: int = 1


def by_kernel(launches: Iterable[Launches]) -> list[KernelProfile]:
    grouped, counts = dict[str, list[Figures]](), Counter[str]()
    for name, figures, number in launches:
        known = {
            key: x * (number if key in _SUMMED else 1)
            for key, x in figures.items()
            if x is not None
        }
        grouped.setdefault(name, []).append(known)
        counts[name] += number
    kernels = [KernelProfile(name, counts[name], _combined(own)) for name, own in grouped.items()]
    return sorted(kernels, key=lambda each: -each.figures.get("microseconds", 0))


def _combined(launches: Sequence[Figures]) -> dict[str, float]:
    combined = {}
    for key in dict.fromkeys(key for each in launches for key in each):
        having = [each for each in launches if key in each]
        values = [each[key] for each in having]
        weights = [each.get("microseconds", 0) for each in having]
        if key in _SUMMED or key in _LARGEST:
            combined[key] = sum(values) if key in _SUMMED else max(values)
        else:
            weights = weights if all(weights) else [1] * len(values)
            combined[key] = sum(v * w for v, w in zip(values, weights, strict=True)) / sum(weights)
    return combined


def product(*factors: float | None) -> float | None:
    """The product, or None if a factor is missing."""
    result = 1.0
    for factor in factors:
        if factor is None:
            return None
        result *= factor
    return result


def ratio(part: float | None, whole: float | None) -> float | None:
    return part / whole if part is not None and whole else None


def total(*terms: float | None) -> float | None:
    """The sum of the terms that are there."""
    known = [each for each in terms if each is not None]
    return sum(known) if known else None


def hints_from(profile: Profile, call_microseconds: float | None = None) -> Iterator[str]:
    """`call_microseconds` is the time of the whole call, if it is of the same device."""
    whole = profile.microseconds
    for kernel in profile.kernels[:_MOST_KERNELS]:
        name = short_name(kernel.name)
        share = kernel.figures.get("microseconds", whole) / whole if whole else 1
        if share < _SMALL_SHARE:
            yield f"{name} is only {share:.1%} of the kernels' time. Fuse it, or look elsewhere."
        yield from (f"{name} {hint}" for hint in _hints_on(kernel.figures))
    if whole and call_microseconds and whole < call_microseconds / 2:
        yield (
            f"The kernels are only {whole / call_microseconds:.0%} of the call. The rest is "
            "launches, copies and host code."
        )


def _hints_on(figures: Figures) -> Iterator[str]:
    if scratch := figures.get("scratch_bytes"):
        yield f"spills to {scratch:,.0f} bytes of scratch memory a thread. Keep fewer values live."
    if accesses := figures.get("local_accesses"):
        yield f"spills, or indexes a local array: {accesses:,.0f} accesses. Keep fewer values live."
    if (occupancy := figures.get("occupancy_percent", 100)) < _LOW_OCCUPANCY_PERCENT:
        yield (
            f"has low occupancy, {occupancy:.0f}%. Launch more blocks, or use fewer registers and "
            "less shared memory."
        )
    if (shared := figures.get("shared_bytes", 0)) > _MUCH_SHARED_BYTES:
        yield f"takes {shared / 1024:.0f} KB of shared memory, over 48 KB. Try smaller tiles."
    if 0 < (threads := figures.get("threads", 0)) <= _SMALL_BLOCK:
        yield f"has small workgroups, of {threads:.0f} threads. Try 128 or 256."
    if (dram := figures.get("dram_percent", 0)) > _BUSY_PERCENT:
        yield f"is bound by DRAM, at {dram:.0f}% of its peak. Only moving fewer bytes will help."
