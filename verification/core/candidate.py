"""One attempt at a task: a set of text files, kept whole."""

import hashlib
import io
import json
import re
import tokenize
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from verification.core.errors import InputError

MAX_BYTES = 32 * 2**20
MAX_FILES = 64

# Strings and comments are matched too, so that a fence in a docstring is passed over.
_FENCE = re.compile(
    r"""(?P<fence>^[ \t]*(?:```|~~~).*|```+[ \t]*$)
    | \"\"\"[\s\S]*?\"\"\" | \'\'\'[\s\S]*?\'\'\'
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | \#.*
    | ^[ \t]*//.* | ^[ \t]*/\*[\s\S]*?\*/""",
    re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class Candidate:
    entry: str
    """The name of the main file."""
    files: Mapping[str, str]
    """Text by relative path, as the author wrote it."""

    def __post_init__(self) -> None:
        if self.entry not in self.files:
            raise InputError(f"the main file {self.entry!r} is not among the candidate's files")
        if len(self.files) > MAX_FILES:
            raise InputError(f"a candidate may have {MAX_FILES} files, not {len(self.files)}")
        if sum(map(len, self.files.values())) > 2 * MAX_BYTES:
            raise InputError(f"a candidate's files may have {MAX_BYTES >> 19} MB in all")
        for name in self.files:
            if {"", ".", ".."} & set(name.split("/")) or not name.isprintable():
                raise InputError(f"{name!r} is not a plain relative file name")

    @classmethod
    def of(cls, name: str, text: str) -> "Candidate":
        return cls(name, {name: text})

    @property
    def text(self) -> str:
        return self.files[self.entry]

    @property
    def code(self) -> str:
        """The main file without what editors and chat windows add."""
        return clean_code(self.text)

    @property
    def digest(self) -> str:
        """Equal for candidates that differ only in how they were saved."""
        others = {name: clean_code(text) for name, text in self.files.items() if name != self.entry}
        content = json.dumps([self.code.strip(), others], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()


def clean_code(text: str) -> str:
    """Drop a byte order mark, carriage returns, and all but the first fenced block if there is one.

    Line numbers stay as they were.
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if "```" not in text and "~~~" not in text:
        return text
    fences = (found for found in _FENCE.finditer(text) if found["fence"])
    opening, closing = next(fences, None), next(fences, None)
    if opening is None:
        return text
    if closing is None and not text[opening.end() :].strip():
        return text[: opening.start()]  # Only the closing fence was copied.
    body = text[opening.end() : closing.start() if closing else None]
    return "\n" * text.count("\n", 0, opening.end()) + body


def decode_text(data: bytes, name: str) -> str:
    """It may be UTF-8, UTF-16 or UTF-32. Python may also name its encoding in a comment."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{name} is larger than the {MAX_BYTES >> 20} MB allowed for a file")
    encoding: str = json.detect_encoding(data)
    if encoding == "utf-8" and name.lower().endswith(".py"):
        with suppress(SyntaxError):  # Decoding names the line.
            encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    try:
        text = data.decode(encoding)
    except (UnicodeError, LookupError) as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"{name}, line {line}: this is not UTF-8 text; save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{name} holds NUL bytes, so it is no text; save it as UTF-8")
    return text


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return decode_text(data, str(path))
