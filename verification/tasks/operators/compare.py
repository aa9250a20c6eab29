"""Compares a candidate's outputs with the reference's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from verification.tasks.operators.arrays import Layout, Tensor, chunks_of

TOLERANCES = {
    "float64": 1e-8,
    "complex128": 1e-8,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float16": 5e-3,
    "bfloat16": 3e-2,
    "float8_e4m3fn": 0.125,
    "float8_e5m2": 0.25,
}
"""Whole numbers and truth values must be equal."""

FEW_VALUES = 16

_MASKING, _OWN_ERRORS = 0.99e9, 2


@dataclass(frozen=True)
class Mismatch:
    message: str
    facts: dict[str, Any] = field(default_factory=dict)


def mismatch_in_form(actual: Sequence[Layout], expected: Sequence[Layout]) -> Mismatch | None:
    if len(actual) != len(expected):
        own, true = (sum(not each.name for each in side) for side in (actual, expected))
        return Mismatch(f"it returns {own} outputs, and the reference {true}")
    for place, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        for what in ("shape", "dtype"):
            if getattr(got, what) != getattr(wanted, what):
                name = wanted.name or f"output {place}"
                said = f"{name} has {what} {getattr(got, what)}, not {getattr(wanted, what)}"
                return Mismatch(said, {"output": place})
    return None


def is_finite(outputs: Sequence[Tensor]) -> bool:
    return all(np.isfinite(_widened(x)).all() for each in outputs for (x,) in chunks_of(each))


class Comparison:
    """It keeps the figures over all that it has been shown."""

    def __init__(
        self, rtol: float | None, atol: float | None, *, allows_tf32: bool = False
    ) -> None:
        self._rtol, self._atol = rtol, atol
        # TF32 has as many digits as float16.
        self._tolerances = TOLERANCES | ({"float32": TOLERANCES["float16"]} if allows_tf32 else {})
        self._largest = self._sum = 0.0
        self._count = 0
        self._has_nan = self._has_inf = False

    @property
    def metrics(self) -> dict[str, Any]:
        """Differences are over the values that are finite on both sides."""
        return {
            "max_diff": self._largest if self._count else None,
            "mean_diff": self._sum / self._count if self._count else None,
            "has_nan": self._has_nan,
            "has_inf": self._has_inf,
        }

    def mismatch(self, actual: Sequence[Tensor], expected: Sequence[Tensor]) -> Mismatch | None:
        with np.errstate(all="ignore"):
            found = [
                self._compare(*each)
                for each in zip(range(len(actual)), actual, expected, strict=True)
            ]
        return next(filter(None, found), None)

    def is_near_exact(
        self,
        actual: Sequence[Tensor],
        rounded: Sequence[Tensor],
        exact: Sequence[Tensor],
        others: Sequence[Sequence[Tensor]],
    ) -> bool:
        """Whether it is as near to the result in double precision as the reference itself, nearly.

        A few values have no scale of their own, so they take that of `others`, from like inputs.
        """
        for place, (got, usual, true) in enumerate(zip(actual, rounded, exact, strict=True)):
            errors = (np.abs(_widened(x) - _widened(y)) for x, y in chunks_of(usual, true))
            own_error = max((x[np.isfinite(x)].max(initial=0) for x in errors), default=0)
            has_few = got.layout.elements <= FEW_VALUES
            scale = _scale_of(*(each[place] for each in others if has_few))
            leeway = _OWN_ERRORS * float(own_error)
            if self._compare(place, got, true, leeway, scale):
                return False
        return True

    def _compare(
        self,
        place: int,
        actual: Tensor,
        expected: Tensor,
        leeway: float = 0,
        least_scale: float = 0,
    ) -> Mismatch | None:
        usual = self._tolerances.get(actual.layout.dtype)
        rtol, atol = (usual if each is None else each for each in (self._rtol, self._atol))
        least = (atol or 0) * max(_scale_of(expected), least_scale) + leeway
        wrong, start, worst = 0, 0, list[_WrongValue]()
        for own, true in chunks_of(actual, expected):
            got, wanted = _widened(own), _widened(true)
            difference = self._counted(got, wanted)
            if usual is None:
                allowed, is_right = np.zeros_like(difference), own == true
            else:
                allowed = (rtol or 0) * np.abs(wanted) + least
                is_right = difference <= allowed
                if not (is_real := np.isfinite(wanted)).all():
                    is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
                    is_right = np.where(is_real, is_right, is_same)
            if not is_right.all():
                wrong += len(is_right) - int(np.count_nonzero(is_right))
                errors = np.where(is_right, -1, np.nan_to_num(difference, nan=np.inf))
                at = int(np.argmax(errors))
                worst.append(_WrongValue(errors[at], start + at, got[at], wanted[at], allowed[at]))
            start += len(own)
        if not wrong:
            return None
        return _mismatch(place, expected.layout, wrong, max(worst, key=attrgetter("error")))

    def _counted(self, got: NDArray[Any], wanted: NDArray[Any]) -> NDArray[Any]:
        """Returns the differences, once they are in the figures."""
        finite = difference = np.abs(got - wanted)
        if not np.isfinite(difference).all():
            finite = difference[np.isfinite(difference)]
            self._has_nan |= bool(np.isnan(got).any())
            self._has_inf |= bool(np.isinf(got).any())
        self._largest = max(self._largest, float(finite.max(initial=0)))
        self._sum = min(self._sum + float(finite.sum(dtype=np.float64)), np.finfo(float).max)
        self._count += finite.size
        return np.asarray(difference)


class _WrongValue(NamedTuple):
    error: float
    position: int
    actual: Any
    expected: Any
    allowed: float


def _mismatch(place: int, layout: Layout, wrong: int, worst: _WrongValue) -> Mismatch:
    index = [int(each) for each in np.unravel_index(worst.position, layout.shape)]
    values = {"actual": f"{worst.actual:.7g}", "expected": f"{worst.expected:.7g}"}
    name, limit = layout.name or f"output {place}", f"{worst.allowed:.3g}"
    name += ", which the reference writes to," * name.startswith("input")
    message = (
        f"{wrong:,} of {layout.elements:,} values of {name} are wrong. At {index} it has "
        f"{values['actual']}, and the reference {values['expected']}; {limit} is allowed"
    )
    return Mismatch(message, {"output": place, "index": index, **values, "allowed": limit})


def _scale_of(*tensors: Tensor) -> float:
    """The root mean square of the finite values, without those from 1e9 up if there are others.

    Those stand for minus infinity in masks, and would excuse any error in the rest.
    """
    for limit in (_MASKING, np.inf):
        squares, count = 0.0, 0
        for (chunk,) in chain.from_iterable(map(chunks_of, tensors)):
            sizes = np.abs(_widened(chunk))
            chosen = sizes if (is_below := sizes < limit).all() else sizes[is_below]
            squares += float(np.square(chosen, dtype=np.float64).sum())
            count += len(chosen)
        if squares:
            return math.sqrt(squares / count)
    return 0


def _widened(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "c":
        return values
    is_narrow = values.dtype.name in TOLERANCES and values.itemsize <= 4
    return values.astype(np.float32 if is_narrow else np.float64, copy=False)
