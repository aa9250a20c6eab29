"""Runs a program on fresh inputs and the corner cases, and compares it with the reference.

Inputs are handled in bulk: each column of an array is one memory image.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verification.core.task import RejectedError, Watch, unwatched
from verification.core.verdict import Status
from verification.tasks.vliw.core import Words
from verification.tasks.vliw.decode import decode
from verification.tasks.vliw.inspection import Inspection
from verification.tasks.vliw.inspector import inspect_run
from verification.tasks.vliw.isa import Program
from verification.tasks.vliw.shape import HASH_STAGES, HEADER_WORDS, LARGEST_INPUT, Scoring, Shape
from verification.tasks.vliw.simulator import MachineFaultError, Usage, simulate

_OPERATORS = {"+": np.add, "^": np.bitwise_xor, "<<": np.left_shift, ">>": np.right_shift}
# Enough inputs to pay for dispatching a slot, and few enough for scratch to stay in cache.
_BATCH_INPUTS = 160
_BATCH_WORDS = 2**24


def random_images(shape: Shape, seed: int, count: int) -> Iterator[Words]:
    """Every node and value is independent and uniform in [0, 2^30); indices start at 0."""
    # NumPy promises that a bit generator's raw stream never changes, so old seeds replay.
    stream = np.random.PCG64(seed)
    width = max(1, min(_BATCH_INPUTS, _BATCH_WORDS // shape.memory_words))
    for done in range(0, count, width):
        raw = stream.random_raw((min(width, count - done), shape.nodes + shape.batch))
        words = (raw >> np.uint64(34)).astype(np.uint32).T
        yield _images(shape, words[: shape.nodes], words[shape.nodes :])


def corner_images(shape: Shape) -> tuple[list[str], Words]:
    """Valid inputs that random draws would never hit, with their names."""
    cases: dict[str, tuple[ArrayLike, ArrayLike]] = {
        "every word zero": (0, 0),
        "every word at its largest": (LARGEST_INPUT, LARGEST_INPUT),
        "a tree of zeros": (0, np.arange(shape.batch)),
        "identical items": (np.arange(shape.nodes), LARGEST_INPUT),
    }
    trees = np.zeros((shape.nodes, len(cases)), np.uint32)
    values = np.zeros((shape.batch, len(cases)), np.uint32)
    for column, (tree, value) in enumerate(cases.values()):
        trees[:, column], values[:, column] = tree, value
    return list(cases), _images(shape, trees, values)


def expected_results(shape: Shape, images: Words) -> tuple[Words, Words]:
    """The final indices and values."""
    tree, indices, values = images[shape.tree], images[shape.indices], images[shape.values]
    for _ in range(shape.rounds):
        values = values ^ np.take_along_axis(tree, indices, axis=0)
        for mix, constant, combine, shift, count in HASH_STAGES:
            mixed, shifted = _OPERATORS[mix](values, constant), _OPERATORS[shift](values, count)
            values = _OPERATORS[combine](mixed, shifted)
        indices = 2 * indices + 1 + (values & 1)
        indices[indices >= shape.nodes] = 0
    return indices, values


def _images(shape: Shape, trees: Words, values: Words) -> Words:
    images = np.zeros((shape.memory_words, trees.shape[1]), np.uint32)
    images[:HEADER_WORDS] = np.array(shape.header)[:, None]
    images[shape.tree], images[shape.values] = trees, values
    return images


@dataclass(frozen=True)
class Check:
    slowest: Usage
    """The run that counts: cycles can depend on the data."""
    fastest_cycles: int
    inputs: int
    indices_correct: bool
    wrong_value: RejectedError | None
    comparing_seconds: float
    inspection: Inspection | None = None
    """The cycle-by-cycle record of the slowest run."""


def check_program(
    program: Program,
    shape: Shape,
    seed: int,
    samples: int,
    watch: Watch = unwatched,
    *,
    with_indices: bool = False,
) -> Check:
    """Stops at the first wrong value. Raises `RejectedError` if a run does not end well."""
    code, scoring = decode(program), Scoring(shape)
    usages: list[Usage] = []
    slowest: tuple[Usage, Words] | None = None
    inputs, indices_correct, wrong_value, comparing = 0, True, None, 0.0
    for origins, images in _batches(shape, seed, samples):
        try:
            final, batch_usages = simulate(code, images, scoring.stop_cycles)
        except MachineFaultError as fault:
            origin = origins[fault.column]
            status = Status.TIMEOUT if fault.kind == "out_of_cycles" else Status.RUNTIME_ERROR
            evidence = origin | {"fault": fault.kind, "bundle": fault.bundle}
            raise RejectedError(status, f"{fault} ({_name_input(origin)})", evidence) from None
        inputs += len(origins)
        if "seed" in origins[0]:
            usages += batch_usages
            column, usage = max(enumerate(batch_usages), key=lambda each: each[1].cycles)
            if slowest is None or usage.cycles > slowest[0].cycles:
                slowest = usage, images[:, [column]]

        started = time.perf_counter()
        indices, values = expected_results(shape, images)
        indices_correct &= np.array_equal(final[shape.indices], indices)
        wrong_value = _first_wrong_value(final[shape.values], values, origins)
        if with_indices and not wrong_value:
            wrong_value = _first_wrong_value(final[shape.indices], indices, origins, "indices")
        comparing += time.perf_counter() - started
        if wrong_value:
            break
        watch("checking", min(inputs, samples))

    assert slowest
    inspection = inspect_run(code, *slowest, results=shape.results(with_indices=with_indices))
    fastest_cycles = min(usage.cycles for usage in usages)
    return Check(
        slowest[0], fastest_cycles, inputs, indices_correct, wrong_value, comparing, inspection
    )


def _first_wrong_value(
    actual: Words, expected: Words, origins: list[dict[str, Any]], words: str = "values"
) -> RejectedError | None:
    wrong = actual != expected
    if not wrong.any():
        return None
    column, item = np.argwhere(wrong.T)[0].tolist()
    right, got = int(expected[item, column]), int(actual[item, column])
    message = (
        f"{_name_input(origins[column])}, item {item}: expected {right}, got {got} "
        f"({wrong[:, column].sum():,} of its {len(wrong):,} {words} are wrong)"
    )
    evidence = origins[column] | {"item": item, "expected": right, "actual": got}
    return RejectedError(Status.INCORRECT, message, evidence)


def _name_input(origin: dict[str, Any]) -> str:
    if "corner_case" in origin:
        return f"corner case: {origin['corner_case']}"
    return f"seed {origin['seed']}, input {origin['input']}"


def _batches(shape: Shape, seed: int, samples: int) -> Iterator[tuple[list[dict[str, Any]], Words]]:
    """Batches of memory images, each with where its columns came from."""
    drawn = 0
    for images in random_images(shape, seed, samples):
        numbers = range(drawn, drawn := drawn + images.shape[1])
        yield [{"seed": seed, "input": number} for number in numbers], images
    names, images = corner_images(shape)
    yield [{"corner_case": name} for name in names], images
