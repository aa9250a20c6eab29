"""A profile, as plain data. A figure that the profiler did not give is absent, and never zero."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

Figures = Mapping[str, float]

# Over several launches these are summed or the largest. The rest are averaged over their time.
_SUMMED = ("microseconds", "local_accesses")
_LARGEST = ("registers", "shared_bytes", "threads", "scratch_bytes")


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

    @property
    def microseconds(self) -> float:
        return sum(each.figures.get("microseconds", 0) for each in self.kernels)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls(**{**data, "kernels": [KernelProfile(**each) for each in data["kernels"]]})


def by_kernel(launches: Iterable[tuple[str, Mapping[str, float | None]]]) -> list[KernelProfile]:
    grouped: dict[str, list[Figures]] = {}
    for name, figures in launches:
        known = {key: value for key, value in figures.items() if value is not None}
        grouped.setdefault(name, []).append(known)
    kernels = [KernelProfile(name, len(own), _combined(own)) for name, own in grouped.items()]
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
