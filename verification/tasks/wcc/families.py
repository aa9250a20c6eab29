"""The kinds of random graph. Each gives edges for a number of vertices and edges per vertex."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.options import GRAPH_TYPES

Edges = NDArray[np.int64]

# The chance of each quarter of the adjacency matrix, as in the Graph 500 benchmark.
_RMAT_QUARTERS = (0.57, 0.19, 0.19, 0.05)


def _rmat(rng: Generator, vertices: int, density: float) -> Edges:
    count, bits = math.ceil(density * vertices), (vertices - 1).bit_length()
    edges = np.zeros((count, 2), np.int64)
    for _ in range(bits):
        quarter = np.searchsorted(np.cumsum(_RMAT_QUARTERS[:3]), rng.random(count))
        edges = edges << 1 | np.column_stack([quarter >> 1, quarter & 1])
    return edges % vertices


def _blocks(rng: Generator, vertices: int, density: float) -> Edges:
    blocks = int(rng.integers(2, math.isqrt(vertices) + 2))
    starts = np.arange(blocks + 1) * vertices // blocks
    u = rng.integers(vertices, size=math.ceil(density * vertices))
    block = np.searchsorted(starts, u, side="right") - 1
    within = np.column_stack([u, rng.integers(starts[block], starts[block + 1])])
    return np.concatenate([within, rng.integers(vertices, size=(blocks // 2, 2))])


def _erdos_renyi(rng: Generator, vertices: int, density: float) -> Edges:
    return rng.integers(vertices, size=(math.ceil(density * vertices), 2))


def _grid(rng: Generator, vertices: int, density: float) -> Edges:
    width, v = math.isqrt(vertices - 1) + 1, np.arange(vertices)
    across = np.column_stack([v, v + 1])[(v + 1) % width > 0]
    edges = np.concatenate([across, np.column_stack([v, v + width])])
    return edges[(edges[:, 1] < vertices) & (rng.random(len(edges)) < density / 2)]


def _tree(rng: Generator, vertices: int, density: float) -> Edges:
    v = np.arange(1, vertices)
    return np.column_stack([rng.integers(v), v])[rng.random(len(v)) < density]


def _path(rng: Generator, vertices: int, density: float) -> Edges:
    v = np.arange(1, vertices)
    return np.column_stack([v - 1, v])[rng.random(len(v)) < density]


@dataclass(frozen=True)
class Family:
    kind: str
    purpose: str
    edges: Callable[[Generator, int, float], Edges]
    densities: tuple[float, float]
    """The least and most edges for each vertex in the PAC sample."""
    usual_density: float
    """The edges for each vertex in the graph that candidates are ranked on."""

    @property
    def title(self) -> str:
        return GRAPH_TYPES[self.kind]

    def graph(self, rng: Generator, vertices: int, density: float, numbering: str) -> Graph:
        order = NUMBERINGS[numbering](rng, vertices)
        return Graph.from_edges(vertices, order[self.edges(rng, vertices, density)])


NUMBERINGS: dict[str, Callable[[Generator, int], Edges]] = {
    "as built": lambda _, vertices: np.arange(vertices),
    "reversed": lambda _, vertices: np.arange(vertices)[::-1],
    "shuffled": lambda rng, vertices: rng.permutation(vertices),
}

_FAMILIES = (
    Family("rmat", "Skewed degrees: a few hubs, and many lone vertices.", _rmat, (0.5, 8), 8),
    Family("sbm", "Communities on single bridges: a missed edge shows.", _blocks, (0.5, 8), 8),
    Family("erdos_renyi", "Sparse ones have components of every size.", _erdos_renyi, (0.25, 4), 4),
    Family("grid", "Long ways across, with holes: too few rounds show.", _grid, (0.7, 2.5), 2),
    Family("tree", "Every edge is a bridge: a link lost in a race shows.", _tree, (0.9, 1.2), 1),
    Family("path", "The longest chains that a label can have to travel.", _path, (0.95, 1.1), 1),
)
FAMILIES = {family.kind: family for family in _FAMILIES}
