"""Turns a graph file's bytes into text whose lines a message can point at, within size limits."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from verification.core.errors import InputError
from verification.tasks.wcc.graph_files.archives import MAX_BYTES, check_size, unpacked

MAX_VERTICES = 1_000_000
MAX_EDGES = 5_000_000

# A failed formula in a spreadsheet's first column starts with `#` too.
COMMENT_MARK = r"(?:#(?!N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0)!)|%|//)"
# A spreadsheet saves an empty row as a run of separators, and may put a comment in quotes.
IGNORED_LINE = rf'(?:[ \t]*+"?{COMMENT_MARK}.*+|[ \t,;|"]*+)'
MAX_LINE = 10_000

_ZSTANDARD = b"\x28\xb5\x2f\xfd"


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
    own_name: str = ""
    """Its name once unpacked, in lower case, as evidence of its format."""

    @classmethod
    def decode(cls, data: bytes, name: str) -> Self:
        data, own_name = unpacked(data, name)
        # A byte that does not decode stays distinct, as it may be part of a vertex's name.
        text = data.decode(json.detect_encoding(data), errors="backslashreplace")
        if "\0" in text or data.startswith(_ZSTANDARD):
            raise InputError(
                f"{name} is an archive, a workbook or other binary data; "
                "unpack it, or save it as text"
            )
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        return cls(name, text if text.endswith("\n") else text + "\n", own_name.lower())

    def line_at(self, start: int) -> Line:
        end = self.text.index("\n", start) + 1
        return Line(self.text[start:end].strip(" \t\n"), start, end)

    def next_line(self, start: int, ignored: str = IGNORED_LINE) -> Line | None:
        found = re.compile(rf"(?>{ignored}\n++)*+").match(self.text, start)
        if found is None or found.end() == len(self.text):
            return None
        line = self.line_at(found.end())
        if len(line.text) > MAX_LINE:
            raise self.error(line.start, f"expected one edge a line, found {line}")
        return line

    def lines(self, start: int = 0) -> Iterator[Line]:
        """Blank ones too."""
        while start < len(self.text):
            yield (line := self.line_at(start))
            start = line.end

    def check_size(self, position: int, vertices: int, edges: int) -> None:
        if problem := excess(vertices, edges):
            raise self.error(position, problem)

    def error(self, position: int, problem: str) -> InputError:
        line = self.text.count("\n", 0, position) + 1
        return InputError(f"{self.name}, line {line}: {problem}")


def read_graph_bytes(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size, str(path))
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    check_size(len(data), str(path))  # A pipe has no size until it is read.
    return data


def excess(vertices: int, edges: int) -> str | None:
    """The limit that a graph of this size breaks, in words."""
    if vertices > MAX_VERTICES:
        return f"{vertices:,} vertices are more than the {MAX_VERTICES:,} allowed"
    if edges > MAX_EDGES:
        return f"{edges:,} edges are more than the {MAX_EDGES:,} allowed"
    return None
