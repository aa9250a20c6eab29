"""A user's own graph, from Matrix Market, DIMACS or an edge list."""

from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.declared import (
    is_dimacs,
    is_matrix_market,
    parse_dimacs,
    parse_matrix_market,
)
from verification.tasks.wcc.graph_files.edge_list import parse_edge_list
from verification.tasks.wcc.graph_files.source import (
    MAX_BYTES,
    MAX_EDGES,
    MAX_VERTICES,
    Source,
    read_graph_bytes,
)

__all__ = ["MAX_BYTES", "MAX_EDGES", "MAX_VERTICES", "parse_graph", "read_graph_bytes"]


def parse_graph(data: bytes, name: str) -> Graph:
    """The content decides the format; `name` is only for messages."""
    source = Source.decode(data, name)
    if is_matrix_market(source):
        return parse_matrix_market(source)
    if is_dimacs(source):
        return parse_dimacs(source)
    return parse_edge_list(source)
