"""Compares a candidate's outputs with the reference's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verification.tasks.operators.arrays import Layout, Tensor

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
    return all(np.isfinite(_widened(each)).all() for each in outputs)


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
            own_error, scale = np.abs(_widened(usual) - _widened(true)), 0.0
            if got.layout.elements <= FEW_VALUES and others:
                scale = _scale_of(
                    np.concatenate([_widened(each[place]).ravel() for each in others])
                )
            leeway = _OWN_ERRORS * float(own_error[np.isfinite(own_error)].max(initial=0))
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
        got, wanted = _widened(actual), _widened(expected)
        difference, is_real = np.abs(got - wanted), np.isfinite(wanted)
        counted = difference[np.isfinite(difference)]
        self._largest = max(self._largest, float(counted.max(initial=0)))
        self._sum = min(self._sum + float(counted.sum(dtype=np.float64)), np.finfo(float).max)
        self._count += counted.size
        self._has_nan |= bool(np.isnan(got).any())
        self._has_inf |= bool(np.isinf(got).any())

        if (usual := self._tolerances.get(actual.layout.dtype)) is None:
            allowed, is_right = np.zeros_like(difference), actual.values == expected.values
        else:
            rtol, atol = (usual if each is None else each for each in (self._rtol, self._atol))
            allowed = (
                rtol * np.abs(wanted) + atol * max(_scale_of(wanted[is_real]), least_scale) + leeway
            )
            is_right = np.where(
                is_real, difference <= allowed, (got == wanted) | (np.isnan(got) & np.isnan(wanted))
            )
        if is_right.all():
            return None
        worst = np.unravel_index(
            np.argmax(np.where(is_right, -1, np.nan_to_num(difference, nan=np.inf))), got.shape
        )
        index, limit = [int(each) for each in worst], f"{allowed[worst]:.3g}"
        values = {"actual": f"{got[worst]:.7g}", "expected": f"{wanted[worst]:.7g}"}
        name = expected.layout.name or f"output {place}"
        name += ", which the reference writes to," * name.startswith("input")
        message = (
            f"{np.size(is_right) - np.count_nonzero(is_right):,} of {got.size:,} values of "
            f"{name} are wrong. At {index} it has {values['actual']}, and the reference "
            f"{values['expected']}; {limit} is allowed"
        )
        return Mismatch(message, {"output": place, "index": index, **values, "allowed": limit})


def _scale_of(values: NDArray[Any]) -> float:
    """The root mean square, without the values from 1e9 up if there are others.

    Those stand for minus infinity in masks, and would excuse any error in the rest.
    """
    sizes = np.abs(values)
    ordinary = sizes[sizes < _MASKING]
    chosen = ordinary if ordinary.any() else sizes
    return float(np.sqrt(np.mean(np.square(chosen, dtype=np.float64)))) if chosen.size else 0


def _widened(tensor: Tensor) -> NDArray[Any]:
    values = tensor.values
    if values.dtype.kind == "c":
        return values
    is_narrow = tensor.layout.dtype in TOLERANCES and values.itemsize <= 4
    return values.astype(np.float32 if is_narrow else np.float64, copy=False)
