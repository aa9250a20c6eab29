"""Turns a graph file's bytes into text whose lines a message can point at, within size limits."""

import gzip
import io
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from verification.core.errors import InputError

MAX_VERTICES = 1_000_000
MAX_EDGES = 5_000_000
MAX_BYTES = 128 * 2**20

# A failed formula in a spreadsheet's first column starts with `#` too.
COMMENT_MARK = r"(?:#(?!N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0)!)|%|//)"
# A spreadsheet saves an empty row as a run of separators, and may put a comment in quotes.
IGNORED_LINE = rf'(?:[ \t]*+"?{COMMENT_MARK}.*+|[ \t,;|"]*+)'
MAX_LINE = 10_000

_GZIP = b"\x1f\x8b"
_OTHER_PACKERS = (b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


@dataclass(frozen=True)
class Line:
    text: str
    start: int
    end: int
    """Where the next line starts."""

    def __str__(self) -> str:
        return repr(self.text if len(self.text) <= 60 else self.text[:60] + "...")


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    """Every line ends in a line feed, the last one too."""

    @classmethod
    def decode(cls, data: bytes, name: str) -> Self:
        _check_size(len(data), name)
        if data.startswith(_GZIP):
            data = _gunzip(data, name)
        # Ids are ASCII, so a byte that does not decode is in a comment or gets its line refused.
        text = data.decode(json.detect_encoding(data), errors="replace")
        if "\0" in text or data.startswith(_OTHER_PACKERS):
            raise InputError(
                f"{name} is an archive, a workbook or other binary data; "
                "unpack it or save it as text (plain or gzipped)"
            )
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        return cls(name, text if text.endswith("\n") else text + "\n")

    def line_at(self, start: int) -> Line:
        end = self.text.index("\n", start) + 1
        return Line(self.text[start:end].strip(" \t\n"), start, end)

    def next_line(self, start: int, ignored: str = IGNORED_LINE) -> Line | None:
        found = re.compile(rf"(?:{ignored}\n++)*+").match(self.text, start)
        if found is None or found.end() == len(self.text):
            return None
        line = self.line_at(found.end())
        if len(line.text) > MAX_LINE:
            raise self.error(line.start, f"expected one edge a line, found {line}")
        return line

    def error(self, position: int, problem: str) -> InputError:
        line = self.text.count("\n", 0, position) + 1
        return InputError(f"{self.name}, line {line}: {problem}")


def read_graph_bytes(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size, str(path))
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    _check_size(len(data), str(path))  # A pipe has no size until it is read.
    return data


def _gunzip(data: bytes, name: str) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{name} is a damaged or truncated gzip file; copy it again") from None
    _check_size(len(data), f"{name}, once unpacked,")
    return data


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is larger than the {MAX_BYTES >> 20} MB allowed for a graph file")


def excess(vertices: int, edges: int) -> str | None:
    """The limit that a graph of this size breaks, in words."""
    if vertices > MAX_VERTICES:
        return f"{vertices:,} vertices are more than the {MAX_VERTICES:,} allowed"
    if edges > MAX_EDGES:
        return f"{edges:,} edges are more than the {MAX_EDGES:,} allowed"
    return None
