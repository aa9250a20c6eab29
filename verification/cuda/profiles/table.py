"""A profiler's CSV, as it was written or as a spreadsheet saved it again."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from verification.core.errors import InputError
from verification.cuda.profiles.numbers import decimal_mark_of, readings_of

Row = dict[str, str]

# The program's own output often comes before it, and the profiler's remarks anywhere.
_HEADER = re.compile(
    r"""^.*?([,;\t|]) *["']? *kernel[ _]?name *["']? *\1.*$""", re.I | re.MULTILINE
)
_REMARK = re.compile(r"^(?:==[A-Z]+==|#).*\n?", re.MULTILINE)
_TOTAL = re.compile(r"(?i)\W*(?:(?:grand |sub ?)?totals?|sum|summe|gesamt\w*|average|mean)\W*")
_ABSENT = ("", "n/a", "-")
# They do not follow the locale, or hold no figure.
_NO_FIGURES = ("cc", "host_name", "process_name", "kernel_name", "kernel_time")
_MOST_NOTES = 5


@dataclass(frozen=True)
class Table:
    name: str
    rows: list[Row]
    """The keys are in lower case with underscores, as versions differ in both."""
    decimal_mark: str | None
    unread: dict[str, str] = field(default_factory=dict)
    """For each figure that a cell failed to give, why."""

    def number(self, cell: str | None, figure: str, *, is_whole: bool = False) -> float | None:
        """None for a blank or `n/a`, and for a cell that is then named in `unread`."""
        if cell is None or cell.lower() in _ABSENT:
            return None
        readings = readings_of(cell)
        if len(values := set(readings.values())) == 1 or (values and is_whole):
            return max(values)
        if values and self.decimal_mark:
            return readings[self.decimal_mark]
        doubt = " or ".join(f"{each:g}" for each in sorted(values))
        self.note(figure, f"{cell[:40]!r} " + (f"could be {doubt}" if values else "is no number"))
        return None

    def note(self, figure: str, problem: str) -> None:
        self.unread.setdefault(figure, f"{self.name}: {figure} is left out, as {problem}")


def notes_of(tables: Iterable[Table]) -> tuple[str, ...]:
    notes = [note for table in tables for note in table.unread.values()]
    more = f"{len(notes) - _MOST_NOTES} more figures are left out"
    return (*notes[:_MOST_NOTES], *[more] * (len(notes) > _MOST_NOTES))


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
    cells = [row for row in cells if not _is_total(row, len(titles))]
    columns = [key_of(title) for title in titles]
    # Nsight Compute's details page leaves out the columns for its advice.
    last_needed = "metric_value" if "metric_value" in columns else [*filter(None, columns)][-1]
    for number, row in enumerate(cells, 1):
        if len(row) <= columns.index(last_needed) or any(row[len(columns) :]):
            raise InputError(
                f"{name}: row {number} below the header has {len(row)} fields, not {len(columns)}; "
                "the file is cut off, or has other text in it"
            )
    rows = [dict(zip(columns, row, strict=False)) for row in cells]
    figures = (
        cell
        for row in rows
        for column, cell in row.items()
        if column not in _NO_FIGURES and "attribute" not in column + row.get("metric_name", "")
    )
    return Table(name, rows, decimal_mark_of(figures))


def _is_total(row: list[str], width: int) -> bool:
    """A kernel may be called `sum`, but its row begins with its ids."""
    first = next(filter(None, row), "")
    return bool(_TOTAL.fullmatch(first)) and (row[0] != first or len(row) < width or not all(row))


def key_of(title: str) -> str:
    return title.strip("'\ufeff").lower().replace(" ", "_")
