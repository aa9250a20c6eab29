"""Calls that an honest candidate must get wrong. They show who does the work on the host."""

from collections.abc import Iterator

import numpy as np

from verification.tasks.wcc.case import Blindfold, Case
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.inputs import PROBES

_SMALL, _CLIQUE = 256, 16
_BASE_BUDGET, _BUDGET_PER_ENTRY = 10_000_000, 100


def probe_cases(seed: int, vertices: int) -> Iterator[Case]:
    """At two sizes, for a candidate that turns to the host for only some."""
    for size in (_SMALL, max(vertices, 2 * _SMALL)):
        graph = _bridged_cliques(np.random.default_rng(seed), size)
        budget = _BASE_BUDGET + _BUDGET_PER_ENTRY * len(graph.col_idx)
        for blindfold in (Blindfold.NO_KERNELS, Blindfold.NO_INPUT, Blindfold.NO_UPLOADS):
            name = "a probe"
            yield Case(graph, PROBES, name, seed=seed, blindfold=blindfold, budget=budget)


def _bridged_cliques(rng: np.random.Generator, vertices: int) -> Graph:
    """Cliques in twos, and the rest in pairs.

    The cliques have too many edges to pass the blindfold. The bridges keep a first neighbour,
    which a host may fairly pick, from being the answer.
    """
    firsts = np.arange(0, vertices * 7 // 8 // (2 * _CLIQUE) * 2 * _CLIQUE, _CLIQUE)
    cliques = firsts[:, None, None] + np.column_stack(np.triu_indices(_CLIQUE, 1))
    bridges, rest = firsts.reshape(-1, 2), np.arange(firsts[-1] + _CLIQUE, vertices // 2 * 2)
    edges = np.concatenate([cliques.reshape(-1, 2), bridges, rest.reshape(-1, 2)])
    return Graph.from_edges(vertices, rng.permutation(vertices)[edges])
