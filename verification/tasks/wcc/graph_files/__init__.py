"""A user's own graph. Its content tells the format, and its name decides between readings."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from verification.core.errors import InputError
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files import adjacency, declared, edge_index, edge_list, pajek
from verification.tasks.wcc.graph_files.archives import MAX_BYTES
from verification.tasks.wcc.graph_files.lookalikes import refuse_unread_formats
from verification.tasks.wcc.graph_files.source import (
    MAX_EDGES,
    MAX_VERTICES,
    Source,
    read_graph_bytes,
)
from verification.tasks.wcc.options import GRAPH_FORMATS

__all__ = [
    "MAX_BYTES",
    "MAX_EDGES",
    "MAX_VERTICES",
    "Reading",
    "parse_graph",
    "read_graph_bytes",
    "reading_of",
]

_PARSERS: dict[str, Callable[[Source], Graph]] = {
    "edge_list": partial(edge_list.parse_edge_list, is_stated=True),
    "bipartite": partial(edge_list.parse_edge_list, is_stated=True, is_bipartite=True),
    "matrix_market": declared.parse_matrix_market,
    "dimacs": declared.parse_dimacs,
    "pace": declared.parse_pace,
    "metis": adjacency.parse_metis,
    "pajek": pajek.parse_pajek,
    "adjacency_list": adjacency.parse_adjacency_list,
    "edge_index": edge_index.parse_edge_index,
}
# An edge may have a weight, a time and a little more. Two rows that are longer are an edge_index.
_MOST_COLUMNS_OF_AN_EDGE = 6
_COMMENTS = 100
_WHOLE = re.compile(r"\d+(?:\.0*)?|\d\.\d+e\+\d+")
_TWO_COLUMNS = re.compile(r"(?>(?:[#%].*+|[ \t]*+(?>\d++[ \t,;]++\d++[ \t]*+)?+)\n)*+")


class Reading(NamedTuple):
    graph: Graph
    format: str

    def __str__(self) -> str:
        counts = ", ".join(f"{name} {n:,}" for name, n in self.graph.counts.items())
        return f"read as {GRAPH_FORMATS[self.format]}: {counts}"


def parse_graph(data: bytes, name: str, format: str = "auto") -> Graph:
    return reading_of(data, name, format).graph


def reading_of(data: bytes, name: str, format: str = "auto") -> Reading:
    """Raises `InputError`, also where two formats are plausible."""
    source = Source.decode(data, name)
    if known := _evident_format(source) if format == "auto" else format:
        return Reading(_PARSERS[known](source), known)
    refuse_unread_formats(source)
    if graph := _as_metis(source):
        return Reading(graph, "metis")
    return Reading(edge_list.parse_edge_list(source), "edge_list")


def _evident_format(source: Source) -> str | None:
    marks = {
        "matrix_market": declared.is_matrix_market,
        "pace": declared.is_pace,
        "dimacs": declared.is_dimacs,
        "pajek": pajek.is_pajek,
        "adjacency_list": adjacency.is_written_by_networkx,
    }
    if marked := next((name for name, has_mark in marks.items() if has_mark(source)), None):
        return marked
    if kind := edge_list.konect_kind_of(source):
        return "bipartite" if kind == "bip" else "edge_list"
    if source.own_name.endswith((".adjlist", ".adj")):
        return "adjacency_list"
    return "edge_index" if _is_edge_index(source) else None


def _is_edge_index(source: Source) -> bool:
    rows = edge_index.two_rows_of(source)
    if not rows or not all(map(_WHOLE.fullmatch, rows[0] + rows[1])):
        return False
    width = len(rows[0])
    if (
        "edge_index" in source.own_name
        or width > _MOST_COLUMNS_OF_AN_EDGE
        or (width > 2 and "[" in source.text)
    ):
        return True
    if width > 2:
        raise InputError(
            f"{source.name} could be two edges with further columns, or an edge_index of {width} "
            "edges; give --graph-format edge_list or edge_index"
        )
    return False


def _as_metis(source: Source) -> Graph | None:
    """Where every vertex has two neighbours, it is an edge list too."""
    is_named = source.own_name.endswith((".graph", ".metis"))
    vertices = adjacency.declared_by_metis(source)
    if not vertices or not (
        is_named or vertices <= source.text.count("\n") <= 3 * vertices + _COMMENTS
    ):
        return None
    has_two_columns = bool(_TWO_COLUMNS.fullmatch(source.text))
    try:
        graph = adjacency.parse_metis(source)
    except InputError:
        if is_named and not has_two_columns:
            raise
        return None
    if has_two_columns and not is_named:
        raise InputError(
            f"{source.name} could be METIS, or an edge list whose first line is an edge or its "
            "size; give --graph-format metis or edge_list"
        )
    return graph
