"""The lines that hold edges, read a block at a time."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

import numpy as np
from numpy.typing import NDArray

from verification.tasks.wcc.graph_files.source import IGNORED_LINE, MAX_EDGES, Line, Source

Pairs = NDArray[np.uint64]

# Loose, so that `vertex_id` gets to say what is wrong with a number.
NUMBER = r"[-+]?+[0-9][-+.0-9eE]{0,39}+"

_BLOCK = 2**16
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_SPREADSHEETS_ROUND_FROM = 10**11
_DOUBLES_ROUND_FROM = 2**53


@dataclass(frozen=True)
class Rows:
    edge: str
    """The pattern of a whole line, whose only groups are the two ids."""
    explain: Callable[[Line], str]
    """What is wrong with a line that is neither an edge nor ignored."""
    ignored: str = IGNORED_LINE
    ids: range = range(2**64)


def read_pairs(source: Source, start: int, rows: Rows) -> Pairs:
    blocks = [np.empty((0, 2), np.uint64)]
    edges = 0
    while start < len(source.text):
        end = source.text.find("\n", start + _BLOCK) + 1 or len(source.text)
        try:
            blocks.append(_read_block(source.text[start:end], rows))
        except (ValueError, OverflowError):
            blocks.append(_read_line_by_line(source, start, end, rows))
        edges += len(blocks[-1])
        if edges > MAX_EDGES:
            raise source.error(
                end - 1, f"by here there are more than the {MAX_EDGES:,} edges allowed"
            )
        start = end
    return np.concatenate(blocks)


def _read_block(block: str, rows: Rows) -> Pairs:
    """The quick way to read pairs, which cannot say which line is at fault."""
    parts = re.split(rf"(?m)^{rows.edge}\n", block)
    if not re.fullmatch(rf"(?>{rows.ignored}\n)*+", "".join(parts[::3])):
        raise ValueError
    del parts[::3]
    try:
        ids = np.fromiter(map(int, parts), np.uint64, len(parts))
    except ValueError:
        ids = np.fromiter(map(vertex_id, parts), np.uint64, len(parts))
    if parts and not (int(ids.min()) in rows.ids and int(ids.max()) in rows.ids):
        raise ValueError
    return ids.reshape(-1, 2)


def _read_line_by_line(source: Source, start: int, end: int, rows: Rows) -> Pairs:
    pairs = []
    for text in source.text[start : end - 1].split("\n"):
        if edge := re.fullmatch(rows.edge, text):
            try:
                pairs.append([_id_within(rows.ids, word) for word in edge.groups()])
            except ValueError as problem:
                raise source.error(start, str(problem)) from None
        elif not re.fullmatch(rows.ignored, text):
            raise source.error(start, rows.explain(source.line_at(start)))
        start += len(text) + 1
    return np.array(pairs, np.uint64).reshape(-1, 2)


def _id_within(ids: range, word: str) -> int:
    if (vertex := vertex_id(word)) not in ids:
        raise ValueError(f"vertex id {word} is outside the range {ids[0]:,} to {ids[-1]:,}")
    return vertex


def vertex_id(word: str) -> int:
    """An id may be written as pandas (3.0), NumPy (3.000000e+00) or R (1e+05) would."""
    if (digits := word.removesuffix(".0")).isdigit():
        return int(digits)
    if _THOUSANDS.fullmatch(word):
        raise ValueError(f"the point in {word} may group thousands; write ids as plain digits")
    try:
        number = Decimal(word)
    except InvalidOperation:
        raise ValueError(f"vertex id {word} is not a whole number") from None
    if number != number.to_integral_value():
        raise ValueError(f"vertex id {word} is not a whole number")
    shortened = len(number.as_tuple().digits) <= number.adjusted()
    if number.copy_abs() >= (_SPREADSHEETS_ROUND_FROM if shortened else _DOUBLES_ROUND_FROM):
        raise ValueError(f"vertex id {word} may have been rounded; write ids with all their digits")
    return int(number)
