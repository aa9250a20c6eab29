"""Runs patterns on sample words. Two that agree on all of them are worth a proof."""

import operator
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from backend.tasks.vliw.compiler.patterns import Pattern

Words = NDArray[np.uint32]
"""The last axis is the samples'."""

_MEANINGS: Mapping[str, Callable[..., Words]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "^": operator.xor,
    "&": operator.and_,
    "|": operator.or_,
    "<<": operator.lshift,  # NumPy gives 0 from 32 places on, as the machine does.
    ">>": operator.rshift,
    "<": lambda x, y: (x < y).astype(np.uint32),
    "==": lambda x, y: (x == y).astype(np.uint32),
    "select": lambda condition, x, y: (condition != 0) * x + (condition == 0) * y,
    "multiply_add": lambda x, y, z: np.add(np.multiply(x, y), z),
}
_EDGES = (0, 1, 2**31, 2**32 - 1)


def samples_for(variables: Iterable[str], count: int) -> dict[str, Words]:
    """Always the same ones, so that a kernel always gets the same rewrites."""
    random, samples = np.random.default_rng(0), {}
    for name in sorted(variables):
        words = random.integers(0, 2**32, count, np.uint32)
        words[: len(_EDGES)] = random.permutation(_EDGES)
        samples[name] = words & 1 if name == "b" else words
    return samples


def evaluate(pattern: Pattern, samples: Mapping[str, Words]) -> Words:
    if isinstance(pattern, int):
        return np.array([pattern], np.uint32)
    if isinstance(pattern, str):
        return samples[pattern]
    op, parts = pattern
    return _MEANINGS[op](*(evaluate(part, samples) for part in parts))
