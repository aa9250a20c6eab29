"""What a run of independent, passed samples allows us to say."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from verification.core.errors import InputError
from verification.core.options import option, read_options

FEWEST_SAMPLES, MAX_SAMPLES = 5, 1_000_000


def samples_needed(epsilon: float, delta: float) -> int:
    """The least n for which (1 - epsilon)^n <= delta."""
    needed = math.log(delta) / math.log1p(-epsilon)
    if needed > MAX_SAMPLES:
        raise InputError(
            f"epsilon {epsilon:g} with delta {delta:g} needs more than {MAX_SAMPLES:,} samples; "
            "choose a larger epsilon"
        )
    return math.ceil(needed)


def bound_after(samples: int, delta: float) -> float:
    """The epsilon that so many passed samples rule out."""
    return -math.expm1(math.log(delta) / samples) if samples else 1.0


@dataclass(frozen=True)
class PacStatement:
    samples: int
    epsilon: float
    delta: float

    def __str__(self) -> str:
        return (
            f"None of {self.samples:,} random inputs failed: with "
            f"{100 * (1 - self.delta):.12g}% confidence, the kernel fails on less than "
            f"{100 * self.epsilon:.12g}% of such inputs."
        )


def statement_after(samples: int, delta: float) -> PacStatement:
    """Its epsilon is rounded up to three digits, so that it never says too much."""
    bound = bound_after(samples, delta)
    digits = 2 - math.floor(math.log10(bound))
    return PacStatement(samples, math.ceil(bound * 10**digits) / 10**digits, delta)


@dataclass(frozen=True)
class PacOptions:
    epsilon: float = option(0.01, "The share of failing inputs to rule out.", above=0, below=1)
    delta: float = option(0.01, "The chance that the PAC statement is wrong.", above=0, below=1)

    def __post_init__(self) -> None:
        samples_needed(self.epsilon, self.delta)

    @property
    def statement(self) -> PacStatement:
        return PacStatement(samples_needed(self.epsilon, self.delta), self.epsilon, self.delta)


def statement_asked_by(settings: Mapping[str, object]) -> PacStatement:
    """The statement that the settings ask for. With no epsilon, the weakest that can result."""
    options = read_options(PacOptions, settings)
    is_open = "epsilon" in settings and settings["epsilon"] is None
    return statement_after(FEWEST_SAMPLES, options.delta) if is_open else options.statement
