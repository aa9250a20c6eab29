"""Reads SNAP and CSV edge lists. Their first lines tell the columns, and the vertices are the ids
that occur."""

import re

import numpy as np
from numpy.typing import NDArray

from verification.core.errors import InputError
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.pairs import Pairs, read_pairs
from verification.tasks.wcc.graph_files.source import COMMENT_MARK, Line, Source, excess
from verification.tasks.wcc.graph_files.table import (
    BLANKS,
    Table,
    is_number,
    named_ends,
    remaining_ends,
    separators_of,
    split,
)

_SNAP_SIZE = re.compile(r"(?im)^#[ \t]*Nodes:[ \t]*(\d{1,30})[ \t]+Edges:[ \t]*(\d{1,30})")
_MAX_TITLE_LINES = 10


def parse_edge_list(source: Source) -> Graph:
    table, start = _read_head(source)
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


def _read_head(source: Source) -> tuple[Table, int]:
    """The columns, and where the edges start."""
    line = _next_line(source, 0)
    stated = []
    if hint := re.fullmatch(r'(?i)"?sep=([,;|:]?)[,;"]*', line.text):
        stated = list(hint[1])
        line = _next_line(source, line.end)
    if header := _named_header(source, line, stated):
        return _under_header(source, header, stated)
    if _has_no_numbers(line, stated):
        return _under_header(source, line, stated)
    return _under_comment(source, line, stated) or _bare(line, stated), line.start


def _next_line(source: Source, start: int) -> Line:
    if line := source.next_line(start):
        return line
    raise InputError(f"{source.name} holds no edges; expected two vertex ids on each line")


def _named_header(source: Source, line: Line | None, stated: list[str]) -> Line | None:
    """Only a header that leaves no doubt makes titles of the lines above it."""
    for _ in range(_MAX_TITLE_LINES + 1):
        if line is None or re.match(r"\W*\d+\W+\d+(?![-/.]\d)\b", line.text):
            break
        if any(named_ends(split(line.text, each)) for each in stated or separators_of(line.text)):
            return line
        line = source.next_line(line.end)
    return None


def _has_no_numbers(line: Line, stated: list[str]) -> bool:
    splits = [split(line.text, each) for each in stated or separators_of(line.text)]
    return bool(splits) and not any(
        field.lstrip("+-")[:1].isdigit() for field in splits[0] + splits[-1][:1]
    )


def _under_header(source: Source, header: Line, stated: list[str]) -> tuple[Table, int]:
    first = _next_line(source, header.end)
    separator = (stated or separators_of(header.text))[0]
    # Whole, because a tab at the start stands for an unnamed index column.
    names = split(source.text[header.start : header.end - 1], separator)
    ends = named_ends(names) or remaining_ends(names)
    bare = _bare(first, stated)
    if bare.width == 2 and (len(names) == 2 or separator == BLANKS):
        # Blanks may lie within the names: `From Node To Node`.
        width = len(names) if ends == (0, 1) else 2
        return Table(bare.separator, width, has_header=True), header.end
    if ends is None:
        raise source.error(
            header.start,
            f"cannot tell which columns of {header} hold the vertex ids; "
            "name them source and target",
        )
    if len(split(first.text, separator)) < 2:  # The header was typed above rows from elsewhere.
        separator = bare.separator
    return Table(separator, len(names), ends, has_header=True), header.end


def _under_comment(source: Source, first: Line, stated: list[str]) -> Table | None:
    """SNAP and NumPy name the columns in the last comment."""
    comment = source.text[: first.start].rstrip().rpartition("\n")[2]
    text = re.sub(rf"^[ \t]*{COMMENT_MARK}+ *", "", comment[:1000])
    for separator in stated or separators_of(text):
        names = split(text, separator)
        ends = named_ends(names)
        # The second test tells a header from a sentence with `from` and `to` in it.
        if ends and ends == remaining_ends(names[: ends[1] + 1]):
            bare = _bare(first, stated)
            if bare.width == len(names):
                return Table(bare.separator, bare.width, ends, has_header=True)
    return None


def _bare(first: Line, stated: list[str]) -> Table:
    separators = stated or separators_of(first.text) or [BLANKS]
    fitting = (each for each in separators if all(map(is_number, split(first.text, each)[:2])))
    separator = next(fitting, separators[0])
    width = max(2, len(split(first.text, separator)))
    # Tabs and blanks may be mixed, unless an empty field could put a weight in an id's place.
    return Table(BLANKS if separator == "\t" and width == 2 else separator, width)
