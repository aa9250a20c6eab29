"""What right labels satisfy. Their values are free, so only their pattern is checked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from verification.tasks.wcc.graph import Graph

INVARIANTS = {
    "count": "The number of labels equals the number of components.",
    "edges": "Both ends of every edge share a label.",
    "separation": "Different components have different labels.",
}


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
