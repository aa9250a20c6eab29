"""PyTorch Geometric's `edge_index`: a row of sources above a row of targets."""

import re
from itertools import islice

import numpy as np

from verification.core.errors import InputError
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.pairs import NUMBER, vertex_id
from verification.tasks.wcc.graph_files.source import IGNORED_LINE, Source

_GAP = r'[\s,;|"]++'
_IN_BRACKETS = re.compile(r"\s*+(?:tensor\(|array\()?\[\s*+\[([^]]*+)\][\s,]*+\[([^]]*+)\]\s*+\]")
_NUMBERS = re.compile(rf"(?>{_GAP})?+(?>{NUMBER}(?:{_GAP}|$))++")


def two_rows_of(source: Source) -> list[list[str]] | None:
    """None unless it is two rows of numbers, of one length, perhaps in brackets."""
    if bracketed := _IN_BRACKETS.match(source.text):
        texts = [*bracketed.groups()]
        is_whole = "[" not in source.text[bracketed.end() :]
    else:
        lines = (x.text for x in source.lines() if not re.fullmatch(IGNORED_LINE, x.text))
        is_whole = len(texts := [*islice(lines, 3)]) == 2
    if not (is_whole and all(map(_NUMBERS.fullmatch, texts))):
        return None
    rows = [re.findall(NUMBER, each) for each in texts]
    return rows if len(rows[0]) == len(rows[1]) else None


def parse_edge_index(source: Source) -> Graph:
    """As there, the vertices run from 0 to the highest id."""
    if not (rows := two_rows_of(source)):
        raise InputError(f"{source.name}: an edge_index is two rows of vertex ids, of one length")
    source.check_size(0, 0, len(rows[0]))
    try:
        ends = [[*map(vertex_id, row)] for row in rows]
    except ValueError as problem:
        raise InputError(f"{source.name}: {problem}") from None
    if (lowest := min(map(min, ends))) < 0:
        raise InputError(f"{source.name}: vertex id {lowest} is below 0")
    source.check_size(0, vertices := max(map(max, ends)) + 1, 0)
    return Graph.from_edges(vertices, np.transpose(ends))
