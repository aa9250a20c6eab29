"""Reads SNAP, KONECT and CSV edge lists. Their first lines tell the columns."""

import re

from verification.core.errors import InputError
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.ids import graph_of_ids
from verification.tasks.wcc.graph_files.lookalikes import refuse_lookalikes
from verification.tasks.wcc.graph_files.named_edges import has_names, parse_named_edges
from verification.tasks.wcc.graph_files.pairs import read_pairs
from verification.tasks.wcc.graph_files.source import COMMENT_MARK, MAX_LINE, Line, Source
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
_KONECT_KIND = re.compile(r'(?m)^[ \t]*"?%[ \t,;]*(sym|asym|bip)\b')
_MAX_TITLE_LINES = 10


def konect_kind_of(source: Source) -> str | None:
    return found[1] if (found := _KONECT_KIND.search(source.text, 0, MAX_LINE)) else None


def parse_edge_list(
    source: Source, *, is_stated: bool = False, is_bipartite: bool = False
) -> Graph:
    """With `is_stated`, the format is known, so nothing is refused for looking like another."""
    table, start = _read_head(source)
    if size := _SNAP_SIZE.search(source.text, 0, start):
        source.check_size(size.start(), int(size[1]), int(size[2]))
    if has_names(source, start, table):
        return parse_named_edges(source, start, table, is_stated=is_stated)
    pairs = read_pairs(source, start, table.rows)
    if not (table.has_header or is_stated):
        refuse_lookalikes(source, source.line_at(start), table, pairs)
    return graph_of_ids(source, pairs, is_bipartite=is_bipartite)


def _read_head(source: Source) -> tuple[Table, int]:
    """The columns, and where the edges start."""
    line = _next_line(source, 0)
    stated = []
    if hint := re.fullmatch(r'(?i)"?sep=([,;|:]?)[,;"]*', line.text):
        stated = list(hint[1])
        line = _next_line(source, line.end)
    if header := _named_header(source, line, stated):
        return _under_header(source, header, stated)
    if numbered := _numbered_by_pandas(source, line):
        return numbered, line.end
    bare = _under_comment(source, line, stated) or _bare(line, stated)
    if _has_no_numbers(line, stated) and not has_names(
        source, _next_line(source, line.end).start, bare
    ):
        return _under_header(source, line, stated)
    return bare, line.start


def _numbered_by_pandas(source: Source, line: Line) -> Table | None:
    """A frame with no names has an index, and then the columns 0, 1 and perhaps 2."""
    whole = source.text[line.start : line.end - 1].strip(" ").replace('"', "")
    found = re.fullmatch(r"([,;|\t]) ?0\1 ?1(\1 ?2)?\1*", whole)
    return Table(found[1], 3 + bool(found[2]), (1, 2), has_header=True) if found else None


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
