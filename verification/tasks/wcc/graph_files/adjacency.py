"""METIS and NetworkX's adjacency lists: formats with a line for each vertex."""

import re
from collections.abc import Iterator
from itertools import dropwhile

import numpy as np

from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.ids import graph_of_names
from verification.tasks.wcc.graph_files.source import COMMENT_MARK, Line, Source

_FIELD = re.compile(r'[^ \t,;|"]+')
_METIS_HEADER = re.compile(r"\d{1,30} \d{1,30}(?: [01]{1,3}(?: \d{1,3})?)?", re.ASCII)
_WRITTEN_BY_NETWORKX = re.compile(r"#.*\n# GMT .*\n#")


def declared_by_metis(source: Source) -> int:
    """The number of vertices, if the first line could be METIS's. Otherwise 0."""
    fields = next((fields for _, fields in _rows(source) if fields), [])
    return int(fields[0]) if _METIS_HEADER.fullmatch(" ".join(fields)) else 0


def parse_metis(source: Source) -> Graph:
    rows = dropwhile(lambda each: not each[1], _rows(source))
    header, numbers = next(rows, (source.line_at(0), []))
    if not _METIS_HEADER.fullmatch(" ".join(numbers)):
        raise source.error(
            header.start, f"expected METIS's 'VERTICES EDGES [FORMAT]', found {header}"
        )
    vertices, edges = map(int, numbers[:2])
    source.check_size(header.start, vertices, edges)
    has_size, has_weights, has_edge_weights = map(int, "".join(numbers[2:3]).zfill(3))
    skipped = has_size + has_weights * int("".join(numbers[3:]) or 1)

    lists = []
    for line, fields in rows:
        neighbours = fields[skipped :: 1 + has_edge_weights]
        if not all(x.isdecimal() and len(x) < 10 and 0 < int(x) <= vertices for x in neighbours):
            raise source.error(
                line.start, f"expected vertex ids from 1 to {vertices:,}, found {line}"
            )
        lists.append(np.array(neighbours, np.int64) - 1 if fields else None)
    # A blank line is a vertex with no neighbour, unless every vertex has a line without those.
    filled = [each for each in lists if each is not None]
    lists = [*filled] if len(filled) == vertices else lists
    if (
        len(lists) + 1 < vertices
        or any(each is not None for each in lists[vertices:])
        or not vertices
    ):
        raise source.error(
            header.start,
            f"declares {vertices:,} vertices, but {len(filled):,} lines of them follow",
        )
    owners = np.repeat(np.arange(len(lists)), [0 if each is None else len(each) for each in lists])
    graph = Graph.from_edges(
        vertices, np.column_stack([owners, np.concatenate([owners[:0], *filled])])
    )
    # PACE's directed graphs list each edge once.
    if len(owners) != edges and not len(owners) == 2 * edges == len(graph.col_idx):
        raise source.error(
            header.start,
            f"declares {edges:,} edges, but does not list each at both ends; is it truncated?",
        )
    return graph


def is_written_by_networkx(source: Source) -> bool:
    return bool(_WRITTEN_BY_NETWORKX.match(source.text))


def parse_adjacency_list(source: Source) -> Graph:
    """Each line has a vertex, and then its neighbours."""

    def rows() -> Iterator[list[str]]:
        for line, _ in _rows(source):
            if "{" in line.text:
                raise source.error(
                    line.start, "this is a multiline adjacency list; use write_adjlist"
                )
            if fields := _FIELD.findall(re.sub(r"\s#.*", "", line.text)):
                yield [fields[0].removesuffix(":"), *fields[1:]]

    return graph_of_names(source, rows())


def _rows(source: Source) -> Iterator[tuple[Line, list[str]]]:
    """Without comments, but with blank lines."""
    lines = (each for each in source.lines() if not re.match(rf'"?{COMMENT_MARK}', each.text))
    return ((each, _FIELD.findall(each.text)) for each in lines)
