"""An undirected graph as a candidate gets it, and its true components."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

Ints = NDArray[np.int32]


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

    def renumbered(self, new_number_of: ArrayLike) -> Self:
        return self.from_edges(self.vertices, np.asarray(new_number_of)[self.edges])
