"""Edge lists whose vertices have names, such as people, genes or addresses."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from verification.tasks.wcc.graph import Graph
from verification.tasks.wcc.graph_files.ids import graph_of_names
from verification.tasks.wcc.graph_files.source import IGNORED_LINE, MAX_EDGES, Line, Source
from verification.tasks.wcc.graph_files.table import BLANKS, Table, is_number, split

_SAMPLED_LINES = 10
_TOTAL = re.compile(r"(?i)(?:grand )?(?:totals?|sum|summe|gesamt|count)\W*")


def has_names(source: Source, start: int, table: Table) -> bool:
    """One stray word among numbers is a mistake, and no name."""
    sample = (split(x.text, table.separator) for x in islice(_lines(source, start), _SAMPLED_LINES))
    ends = [[row[column] for column in table.ends if column < len(row)] for row in sample]
    named = sum(any(_is_name(each) for each in pair) for pair in ends if len(pair) == 2)
    return named > 0.7 * len(ends) and (
        table.has_header or named > 1 or all(map(_is_name, ends[0]))
    )


def parse_named_edges(source: Source, start: int, table: Table, *, is_stated: bool) -> Graph:
    """With `is_stated`, a first line that names no columns is an edge."""
    lines = [*islice(_lines(source, start), MAX_EDGES + 1)]
    source.check_size(lines[-1].start, 0, len(lines))
    pairs = [_ends_of(source, line, table) for line in lines]
    first, last = set(pairs[0]), pairs[-1]
    if not (table.has_header or is_stated) and not any(first.intersection(x) for x in pairs[1:]):
        raise source.error(
            lines[0].start,
            f"{lines[0]} could be a header or an edge. Name the columns source and target, "
            "or give --graph-format edge_list if it is an edge",
        )
    if _TOTAL.fullmatch(last[0]) and not is_stated and not any(last[0] in x for x in pairs[:-1]):
        problem = "could be a total or an edge. Delete it, or give --graph-format edge_list"
        raise source.error(lines[-1].start, f"{lines[-1]} {problem}")
    return graph_of_names(source, pairs)


def _lines(source: Source, start: int) -> Iterator[Line]:
    """Whole, as a tab at the start stands for an empty field. A name may begin with a #."""
    for line in source.lines(start):
        if not re.fullmatch(IGNORED_LINE, line.text) or (
            start and re.match(r"#\w+[,;|\t]", line.text)
        ):
            yield replace(line, text=source.text[line.start : line.end - 1])


def _ends_of(source: Source, line: Line, table: Table) -> tuple[str, str]:
    text = line.text.partition(" {")[0]  # NetworkX writes attributes in braces.
    text = text.replace("\t", BLANKS).strip() if table.separator == BLANKS else text
    try:
        (row,) = csv.reader([text], delimiter=table.separator, skipinitialspace=True, strict=True)
    except csv.Error:
        raise source.error(line.start, f"a quote is not closed in {line}") from None
    fields = [each.strip() for each in row]
    first, second = ("".join(fields[column : column + 1]) for column in table.ends)
    # With no header, a further word may be the second half of a name.
    rest = (
        fields[table.width :] if table.has_header else [x for x in fields[2:] if not is_number(x)]
    )
    if not (first and second) or (any(rest) and (table.has_header or table.separator == BLANKS)):
        wanted = "two vertices, with quotes around a name that holds the separator"
        raise source.error(line.start, f"expected {wanted}, found {line}")
    return first, second


def _is_name(field: str) -> bool:
    is_address = re.fullmatch(r"\d+(?:\.\d+){3}", field)
    return bool(is_address or (re.search(r"[^\W\d]", field) and not is_number(field)))
