"""An undirected graph, its true components, and the invariants that right labels satisfy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

Ints = NDArray[np.int32]
INVARIANTS = {
    "count": "The number of labels equals the number of components.",
    "edges": "Both ends of every edge share a label.",
    "separation": "Different components have different labels.",
}


@dataclass(frozen=True, eq=False)
class Graph:
    """Symmetric CSR. Rows are sorted and hold no neighbour twice; a self-loop is one entry."""

    row_ptr: Ints
    col_idx: Ints

    @classmethod
    def from_edges(cls, vertices: int, edges: ArrayLike) -> Self:
        """`edges` are pairs of numbers below `vertices`, in any order and direction."""
        u, v = np.asarray(edges, np.int64).reshape(-1, 2).T
        keys = np.sort(np.concatenate([u << 32 | v, v << 32 | u]))
        keys = keys[np.diff(keys, prepend=-1) > 0]  # Many times quicker than np.unique.
        row_ptr = np.searchsorted(keys, np.arange(vertices + 1, dtype=np.int64) << 32)
        return cls(row_ptr.astype(np.int32), keys.astype(np.int32))

    @property
    def vertices(self) -> int:
        return len(self.row_ptr) - 1

    @cached_property
    def edges(self) -> Ints:
        """Each edge once, as a row with its lower end first."""
        owners = np.repeat(np.arange(self.vertices, dtype=np.int32), np.diff(self.row_ptr))
        return np.column_stack([owners, self.col_idx])[owners <= self.col_idx]

    @property
    def matrix(self) -> csr_array:
        entries = np.ones(len(self.col_idx)), self.col_idx, self.row_ptr
        return csr_array(entries, shape=(self.vertices, self.vertices))

    @cached_property
    def component_of(self) -> Ints:
        """The reference's labels: 0, 1, 2 and so on, in the order of each one's lowest vertex."""
        return connected_components(self.matrix, directed=False)[1]

    @property
    def components(self) -> int:
        return int(self.component_of.max(initial=-1)) + 1

    @property
    def counts(self) -> dict[str, int]:
        return {"vertices": self.vertices, "edges": len(self.edges), "components": self.components}

    def renumbered(self, new_number_of: ArrayLike) -> Self:
        return self.from_edges(self.vertices, np.asarray(new_number_of)[self.edges])


@dataclass(frozen=True)
class Violation:
    invariant: str
    message: str
    vertices: tuple[int, ...] = ()
    """The two that show it, if two can."""


def violations(graph: Graph, labels: NDArray[np.integer]) -> list[Violation]:
    """A violation for each invariant that is broken, the most telling first."""
    found = []
    torn = graph.edges[labels[graph.edges[:, 0]] != labels[graph.edges[:, 1]]]
    if len(torn):
        u, v = torn[0].tolist()
        message = f"the ends of edge ({u}, {v}) have different labels"
        found.append(Violation("edges", message, (u, v)))

    distinct, first, label_of = np.unique(labels, return_index=True, return_inverse=True)
    strangers = np.flatnonzero(graph.component_of != graph.component_of[first[label_of]])
    if len(strangers):
        u, v = int(first[label_of[strangers[0]]]), int(strangers[0])
        message = f"vertices {u} and {v} share a label but lie in different components"
        found.append(Violation("separation", message, (u, v)))

    if len(distinct) != graph.components:
        message = f"the component count is {len(distinct):,} and should be {graph.components:,}"
        found.append(Violation("count", message))
    return found
