"""Numbers the vertices of formats that declare none: they are the ids or names that occur."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from verification.core.errors import InputError
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.pairs import Pairs
from verification.tasks.wcc.graph_files.source import Source, excess


def graph_of_ids(source: Source, pairs: Pairs, *, is_bipartite: bool = False) -> Graph:
    """In ascending order. A bipartite graph's two columns each count their own vertices."""
    if is_bipartite:
        left, right = map(_ranks, pairs.T)
        numbers = np.column_stack([left, right + left.max() + 1])
    else:
        numbers = _ranks(pairs)
    _check_size(source, vertices := int(numbers.max()) + 1, len(pairs))
    return Graph.from_edges(vertices, numbers)


def graph_of_names(source: Source, rows: Iterable[Sequence[str]]) -> Graph:
    """Each row's first name is joined to its others. They are numbered as they first occur."""
    numbers, ends = dict[str, int](), array("q")
    for row in rows:
        first, *others = (numbers.setdefault(name, len(numbers)) for name in row)
        for other in others:
            ends.extend((first, other))
        _check_size(source, len(numbers), len(ends) // 2)
    if not numbers:
        raise InputError(f"{source.name} holds no edges")
    return Graph.from_edges(len(numbers), ends)


def _ranks(ids: Pairs) -> NDArray[np.intp]:
    """Each id's place among the distinct ones."""
    if ids.max() > 2 * ids.size:
        return np.unique(ids, return_inverse=True)[1]
    places = ids.astype(np.intp)  # Dense enough for a table, which saves a sort.
    return (np.cumsum(np.bincount(places.ravel()) > 0) - 1)[places]


def _check_size(source: Source, vertices: int, edges: int) -> None:
    if problem := excess(vertices, edges):
        raise InputError(f"{source.name}: {problem}")
