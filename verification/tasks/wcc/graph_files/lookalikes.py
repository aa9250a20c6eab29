"""Other formats that could pass for an edge list, and would give the wrong graph."""

import re
from itertools import islice

import numpy as np

from verification.core.errors import InputError
from verification.tasks.wcc.graph_files.pairs import Pairs
from verification.tasks.wcc.graph_files.source import IGNORED_LINE, Line, Source
from verification.tasks.wcc.graph_files.table import Table, split

_IF_AN_EDGE = "if it is an edge, put a header such as 'source target' above it"
# Below so many edges, a first edge may match their count by chance.
_TELLING_EDGES = 8
_UNREAD_FORMATS = {
    "GraphML": re.compile(r"\A\s*(?=<)[\s\S]*<graphml\b"),
    "GEXF": re.compile(r"\A\s*(?=<)[\s\S]*<gexf\b"),
    "GML": re.compile(r"^graph\s*\[", re.MULTILINE),
    "DOT": re.compile(r'^(?:strict )?(?:di)?graph\b *(?:\w+|".*")?\s*\{', re.MULTILINE),
    "JSON": re.compile(r'\A\s*\{\s*"'),
}
_HEAD_CHARACTERS = 2000


def refuse_unread_formats(source: Source) -> None:
    for name, mark in _UNREAD_FORMATS.items():
        if mark.search(source.text[:_HEAD_CHARACTERS]):
            raise InputError(
                f"{source.name} is {name}, which is not read; save it as an edge list, "
                "for example with NetworkX's write_edgelist"
            )


def refuse_lookalikes(source: Source, first: Line, table: Table, pairs: Pairs) -> None:
    fields = split(first.text, table.separator)
    if len(pairs) > 2 and len(fields) <= 3 and _is_size(fields, pairs):
        raise source.error(
            first.start, f"{first} looks like the graph's size: delete it or, {_IF_AN_EDGE}"
        )
    if len(pairs) == table.width > 2 and set(fields) <= {"0", "1"} and pairs.max() <= 1:
        raise source.error(
            first.start,
            f"{first} looks like a row of an adjacency matrix: list the edges or, {_IF_AN_EDGE}",
        )
    if _is_adjacency_list(source, first, table, pairs):
        raise source.error(
            first.start,
            "these lines could be edges with weights, or each vertex with its neighbours; "
            "give --graph-format edge_list, adjacency_list or metis",
        )


def _is_size(fields: list[str], pairs: Pairs) -> bool:
    """Whether the first row is `VERTICES EDGES`, or a matrix's `ROWS COLUMNS ENTRIES`."""
    (vertices, second), rest = pairs[0].tolist(), pairs[1:]
    if (len(fields) == 3 and vertices != second) or not fields[-1].isdecimal():
        return False
    edges, is_long = int(fields[-1][:30]), len(rest) >= _TELLING_EDGES
    if len(rest) not in (edges, 2 * edges * is_long):
        return False
    ids = np.unique(rest)
    is_sparse = int(ids[-1]) > 2 * vertices
    counts_the_ids = vertices == len(ids) and (is_sparse or is_long)
    stands_apart = len(rest) == edges and is_long and not np.isin(pairs[0], ids).any()
    return vertices >= int(ids[-1]) or counts_the_ids or stands_apart


def _is_adjacency_list(source: Source, first: Line, table: Table, pairs: Pairs) -> bool:
    """It has whole numbers only, and rows that differ in length or list each edge at both ends."""
    begins_once = len(np.unique(pairs[:, 0])) == len(pairs)
    may_be_metis = pairs[0, 0] >= max(pairs.max(), len(pairs) - 1)
    if not (begins_once or may_be_metis):
        return False
    lines = (x for x in source.lines(first.start) if not re.fullmatch(IGNORED_LINE, x.text))
    rows = [split(each.text, table.separator) for each in islice(lines, 10_000)]
    if max(map(len, rows)) == 2 or not all(x.isdecimal() for row in rows for x in row):
        return False
    arcs = {(row[0], other) for row in rows for other in row[1:]}
    return len({*map(len, rows)}) > 1 or all(each[::-1] in arcs for each in arcs)
