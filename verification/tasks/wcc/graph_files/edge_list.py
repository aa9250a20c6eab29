"""SNAP and CSV edge lists: the vertices are the ids that occur."""

import re

import numpy as np
from numpy.typing import NDArray

from verification.core.errors import InputError
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.head import read_head
from verification.tasks.wcc.graph_files.limits import excess
from verification.tasks.wcc.graph_files.pairs import Pairs, read_pairs
from verification.tasks.wcc.graph_files.source import Line, Source
from verification.tasks.wcc.graph_files.table import Table, split

_SNAP_SIZE = re.compile(r"(?im)^#[ \t]*Nodes:[ \t]*(\d{1,30})[ \t]+Edges:[ \t]*(\d{1,30})")


def parse_edge_list(source: Source) -> Graph:
    table, start = read_head(source)
    size = _SNAP_SIZE.search(source.text, 0, start)
    if size and (problem := excess(int(size[1]), int(size[2]))):
        raise source.error(size.start(), problem)
    pairs = read_pairs(source, start, table.rows)
    if not table.has_header:
        _refuse_lookalikes(source, source.line_at(start), table, pairs)
    numbers = _ranks(pairs)
    vertices = int(numbers.max()) + 1
    if problem := excess(vertices, len(pairs)):
        raise InputError(f"{source.name}: {problem}")
    return Graph.from_edges(vertices, numbers)


def _ranks(ids: Pairs) -> NDArray[np.intp]:
    """Each id's place among the distinct ones, in ascending order."""
    if ids.max() > 2 * ids.size:
        return np.unique(ids, return_inverse=True)[1]
    places = ids.astype(np.intp)  # Dense enough for a table, which saves a sort.
    return (np.cumsum(np.bincount(places.ravel()) > 0) - 1)[places]


def _refuse_lookalikes(source: Source, first: Line, table: Table, pairs: Pairs) -> None:
    """Some other formats read as an edge list without a fault, and give the wrong graph."""
    fields = split(first.text, table.separator)
    vertices, second = pairs[0]
    counts_the_rest = fields[-1] == str(len(pairs) - 1) and vertices == pairs.max()
    is_size = table.width == 2 or (table.width == 3 and vertices == second)
    otherwise = "if it is an edge, put a header such as 'source target' above it"
    if counts_the_rest and is_size and len(pairs) > 2:
        raise source.error(
            first.start, f"{first} looks like the graph's size: delete it or, {otherwise}"
        )
    if len(pairs) == table.width > 2 and set(fields) <= {"0", "1"} and pairs.max() <= 1:
        raise source.error(
            first.start,
            f"{first} looks like a row of an adjacency matrix: list the edges or, {otherwise}",
        )
