"""A profiler's CSV, as it was written or as a spreadsheet saved it again."""

import csv
import io
import math
import re
from dataclasses import dataclass

from verification.core.errors import InputError

Row = dict[str, str]

# The program's own output often comes before it, and the profiler's remarks anywhere.
_HEADER = re.compile(
    r"""^.*?([,;\t|]) *["']? *kernel[ _]?name *["']? *\1.*$""", re.I | re.MULTILINE
)
_REMARK = re.compile(r"^(?:==[A-Z]+==|#).*\n?", re.MULTILINE)
_CERTAIN_POINT = re.compile(r"([.,])(?:\d{1,2}|\d{4,})$")
_DECIMAL_COMMA = re.compile(r"-?(?:[\d.]+,(?:\d{1,2}|\d{4,})|\d+\.\d{3},\d+|0,\d+)")


@dataclass(frozen=True)
class Table:
    name: str
    rows: list[Row]
    """The keys are in lower case with underscores, as versions differ in both."""
    has_decimal_comma: bool

    def number(self, cell: str | None) -> float | None:
        """The cell's value, or None for a blank, `n/a` and the like."""
        text = re.sub(r"[\s']", "", cell or "")
        # Only a number such as 1,500 leaves a doubt, which the rest of the file settles.
        certain = _CERTAIN_POINT.search(text)
        point = certain[1] if certain else "," if self.has_decimal_comma else "."
        try:
            value = float(text.replace("." if point == "," else ",", "").replace(",", "."))
        except ValueError:
            return None
        return value if math.isfinite(value) and value >= 0 else None


def read_table(text: str, name: str) -> Table:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if not (header := _HEADER.search(text)):
        raise InputError(
            f"{name} has no column of kernel names, so it is no CSV of Nsight Compute "
            "(ncu --csv --page raw) or rocprofv3 (--output-format csv)"
        )
    body = io.StringIO(_REMARK.sub("", text[header.start() :]))
    reader = csv.reader(body, delimiter=header[1], skipinitialspace=True)
    try:
        titles, *cells = (
            [" ".join(cell.split()) for cell in row] for row in reader if "".join(row).strip()
        )
    except (csv.Error, ValueError) as error:
        raise InputError(f"{name} is not valid CSV: {error}") from None
    cells = [row for row in cells if row != titles]  # Files may have been joined.
    columns = [key_of(title) for title in titles]
    # Nsight Compute's details page leaves out the columns for its advice.
    last_needed = "metric_value" if "metric_value" in columns else [*filter(None, columns)][-1]
    for number, row in enumerate(cells, 1):
        if len(row) <= columns.index(last_needed) or any(row[len(columns) :]):
            raise InputError(
                f"{name}: row {number} below the header has {len(row)} fields, not {len(columns)}; "
                "the file is cut off, or has other text in it"
            )
    has_decimal_comma = any(_DECIMAL_COMMA.fullmatch(cell) for row in cells for cell in row)
    return Table(name, [dict(zip(columns, row, strict=False)) for row in cells], has_decimal_comma)


def key_of(title: str) -> str:
    return title.strip("'\ufeff").lower().replace(" ", "_")
