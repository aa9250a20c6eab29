"""Checks connected components that were computed anywhere. These two functions are public."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from verification.core.errors import InputError
from verification.core.task import fresh_seed
from verification.tasks.wcc.graph import Graph, violations
from verification.tasks.wcc.inputs import large_graphs

Edge = tuple[int, int]


def generate_test_graphs(
    n: int = 10_000, seed: int | None = None
) -> list[tuple[str, list[Edge], int]]:
    """Two RMAT, two stochastic block and one Erdős–Rényi graph, each as `(kind, edges, n)`.

    They are fresh on every call, unless `seed` is given.
    """
    if n < 1:
        raise InputError(f"a graph needs at least one vertex, not {n}")
    graphs = large_graphs(fresh_seed() if seed is None else seed, n)
    return [(kind, [(u, v) for u, v in graph.edges.tolist()], n) for kind, graph in graphs]


def verify_wcc(
    labels: Mapping[int, Hashable] | Sequence[Hashable], edges: Iterable[Edge], n: int
) -> tuple[bool, str]:
    """Whether `labels` are the components of vertices 0 to n - 1; if not, each broken invariant."""
    graph = Graph.from_edges(n, _checked(edges, n))
    if isinstance(labels, Mapping):
        if (missing := next((v for v in range(n) if v not in labels), None)) is not None:
            return False, f"vertex {missing} has no label"
        in_order = [labels[v] for v in range(n)]
    else:
        # Elements of a tensor are tensors, and equal ones do not hash alike.
        in_order = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    if len(labels) != n:
        return False, f"there are {len(labels):,} labels for {n:,} vertices"
    numbers: dict[Hashable, int] = {}
    numbered = np.array([numbers.setdefault(label, len(numbers)) for label in in_order], np.int64)
    if broken := violations(graph, numbered):
        return False, "; ".join(each.message for each in broken)
    return True, f"all three invariants hold; the component count is {graph.components:,}"


def _checked(edges: Iterable[Edge], n: int) -> list[Edge]:
    pairs = [(u, v) for u, v, *_ in edges]
    for u, v in pairs:
        if not (0 <= u < n and 0 <= v < n):
            raise InputError(f"edge ({u}, {v}) does not lie within vertices 0 to {n - 1}")
    return pairs
