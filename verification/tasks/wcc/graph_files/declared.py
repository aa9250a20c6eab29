"""Matrix Market, DIMACS and PACE: formats that declare their size, and count vertices from 1."""

import re

from verification.core.errors import InputError
from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.pairs import NUMBER, Rows, read_pairs
from verification.tasks.wcc.graph_files.source import (
    COMMENT_MARK,
    IGNORED_LINE,
    Line,
    Source,
)

_COUNT = r"[ \t]*\b([0-9]{1,30})\b"
_IDS = rf"({NUMBER})[ \t]++({NUMBER})"
_VALUE = r"(?>[ \t]++[-+]?+(?:[0-9.][-+.,0-9eEdD]*+|(?i:inf(?:inity)?|nan)))"
_END = rf"[ \t]*+(?>{COMMENT_MARK}.*+)?+"

_BANNER = r'[ \t]*+"?%++[ \t]*+(?i:MatrixMarket[^\w\n]++(?:matrix|vector))'
_BEFORE_BANNER = rf"(?!{_BANNER}){IGNORED_LINE}"
_ENTRY_OF_FIELD = {
    "pattern": (_VALUE + "?", "row column"),
    "integer": (_VALUE, "row column value"),
    "unsigned": (_VALUE, "row column value"),
    "real": (_VALUE, "row column value"),
    "double": (_VALUE, "row column value"),
    "complex": (_VALUE * 2, "row column real imaginary"),
}
_PACE_HEADER = rf"(?i)p[ \t]+(?P<problem>[a-z]+)(?P<numbers>(?:[ \t]+[0-9]{{1,30}}){{2,4}}){_END}"
# `n` lines give a vertex a weight or a role.
_DIMACS_IGNORED = rf"(?:[ \t]*+(?:[cC]|[nN][ \t]).*+|{IGNORED_LINE})"


def is_matrix_market(source: Source) -> bool:
    line = source.next_line(0, _BEFORE_BANNER)
    return line is not None and re.match(_BANNER, line.text) is not None


def is_dimacs(source: Source) -> bool:
    line = source.next_line(0, _DIMACS_IGNORED)
    opening = r"(?i)p[ \t]+(sp|edges?|col|\w+[ \t]+\d+)\b|[ae][ \t]+\d+[ \t]+\d"
    return line is not None and re.match(opening, line.text) is not None


def is_pace(source: Source) -> bool:
    """Like DIMACS, but with no letter before an edge."""
    header = source.next_line(0, _DIMACS_IGNORED)
    if not (header and re.fullmatch(_PACE_HEADER, header.text)):
        return False
    first = source.next_line(header.end, _DIMACS_IGNORED)
    return bool(first and first.text.lstrip('"')[:1].isdigit())


def parse_pace(source: Source) -> Graph:
    header = _required_line(source, 0, _DIMACS_IGNORED)
    if not (size := re.fullmatch(_PACE_HEADER, header.text)):
        raise source.error(
            header.start, f"expected 'p tw VERTICES EDGES' or the like, found {header}"
        )
    if size["problem"].lower() == "hs":
        raise source.error(header.start, "a hitting set's lines are sets, and no edges")
    *vertices, edges = map(
        int, re.findall(r"\d+", size["numbers"])[: 3 if size["problem"] == "ocr" else 2]
    )
    rows = Rows(
        rf"[ \t]*+{_IDS}{_VALUE}?+{_END}",
        lambda line: f"expected two vertex ids, found {line}",
        _DIMACS_IGNORED,
        range(1, sum(vertices) + 1),
    )
    return _read_body(source, header, sum(vertices), edges, rows)


def parse_matrix_market(source: Source) -> Graph:
    banner = _required_line(source, 0, _BEFORE_BANNER)
    kind = re.search(r"matrix\s+coordinate\s+(\w+)", banner.text.lower())
    if kind is None or kind[1] not in _ENTRY_OF_FIELD:
        raise source.error(
            banner.start,
            "expected a sparse 'matrix coordinate' of pattern, integer, real or complex entries, "
            f"found {banner}",
        )
    header = _required_line(source, banner.end, IGNORED_LINE)
    size = re.fullmatch(_COUNT * 3 + _END, header.text)
    if size is None:
        raise source.error(header.start, f"expected 'rows columns entries', found {header}")
    height, width, entries = map(int, size.groups())
    if height != width:
        raise source.error(
            header.start, f"a graph's matrix must be square, and this one is {height:,} × {width:,}"
        )
    values, form = _ENTRY_OF_FIELD[kind[1]]
    rows = Rows(
        rf"[ \t]*+{_IDS}{values}{_END}",
        lambda line: f"expected '{form}', found {line}",
        ids=range(1, height + 1),
    )
    return _read_body(source, header, height, entries, rows)


def parse_dimacs(source: Source) -> Graph:
    header = _required_line(source, 0, _DIMACS_IGNORED)
    size = re.fullmatch(rf"(?i)p[ \t]+[a-z]+{_COUNT * 2}{_END}", header.text)
    if size is None:
        raise source.error(
            header.start, f"expected 'p sp VERTICES EDGES' (or 'p edge', 'p col'), found {header}"
        )
    vertices, edges = map(int, size.groups())
    rows = Rows(
        rf"[ \t]*+[aeAE][ \t]++{_IDS}{_VALUE}*+{_END}",
        lambda line: f"expected 'a' or 'e', two vertex ids and any weight, found {line}",
        _DIMACS_IGNORED,
        range(1, vertices + 1),
    )
    return _read_body(source, header, vertices, edges, rows)


def _required_line(source: Source, start: int, ignored: str) -> Line:
    if line := source.next_line(start, ignored):
        return line
    raise InputError(f"{source.name} is truncated: it ends before the line that gives its size")


def _read_body(source: Source, header: Line, vertices: int, edges: int, rows: Rows) -> Graph:
    source.check_size(header.start, vertices, edges)
    if vertices == 0:
        raise source.error(header.start, "the graph has no vertices")
    pairs = read_pairs(source, header.end, rows)
    if len(pairs) != edges:
        cause = "is it truncated?" if len(pairs) < edges else "correct the count"
        raise source.error(
            header.start, f"declares {edges:,} edges, but the file holds {len(pairs):,}; {cause}"
        )
    return Graph.from_edges(vertices, pairs - 1)
