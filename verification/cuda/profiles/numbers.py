"""Numbers as any locale writes them: 1,248.5 and 1.248,5, 1’248.5, 1 248,5 and 12,48,000."""

import math
import re
from collections.abc import Iterable

_GROUP_MARKS = re.compile(r"(?<=\d)[\s'’_](?=\d{3})")
_GROUPED = {
    mark: re.compile(rf"[1-9]\d{{0,2}}(?:\{mark}\d\d)*(?:\{mark}\d{{3}})+") for mark in ".,"
}
_PARTS = {mark: re.compile(rf"([\d.,]*?)(?:\{mark}(\d*))?([eE][-+]?\d+)?") for mark in ".,"}


def readings_of(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark with which it is a number. 1,500 has two."""
    text, found = _GROUP_MARKS.sub("", cell), {}
    for point, group in (".,", ",."):
        if not (parts := _PARTS[point].fullmatch(text)) or not any(parts.groups()[:2]):
            continue
        whole, fraction, exponent = parts.groups("")
        if whole.isdecimal() or not whole or (_GROUPED[group].fullmatch(whole) and not exponent):
            found[point] = float(f"{whole.replace(group, '')}.{fraction}{exponent}")
    return {point: value for point, value in found.items() if math.isfinite(value)}


def decimal_mark_of(cells: Iterable[str]) -> str | None:
    """None unless some cells leave no doubt, and all of those agree."""
    marks = {next(iter(found)) for cell in set(cells) if len(found := readings_of(cell)) == 1}
    return marks.pop() if len(marks) == 1 else None
