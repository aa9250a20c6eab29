"""Draws inputs and computes their right answers, in bulk. Each column is one memory image."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from verification.tasks.vliw.core import Words
from verification.tasks.vliw.shape import HASH_STAGES, HEADER_WORDS, LARGEST_INPUT, Shape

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
