"""What it takes to tell a language's code from the prose around it."""

import ast
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from verification.core.candidate import Candidate, clean_code

_MOST_PROSE_LINES = 40
_PYTHON_START = re.compile(
    r"^(?:import \w|from [\w.]+ import |class \w+[(:]|def \w+\(|@\w|\w+ = )", re.MULTILINE
)
_CUDA_START = re.compile(
    r"^(?:#\s*(?:include|define|pragma|if)|__\w+__ |(?:extern|static|constexpr|const|template|"
    r"using|namespace|struct|typedef|inline)\b)",
    re.MULTILINE,
)
_BARE_JSON = re.compile(r"""\s*(\{\s*["}].*|\[\s*\{.*)""", re.DOTALL)
_LONGEST_LINE = 200


@dataclass(frozen=True)
class Language:
    name: str
    """The language's name on a Markdown fence."""
    entry_point: re.Pattern[str]
    """Found in a whole answer, and not in a fragment or an example of its use."""
    trim: Callable[[str], str]
    """Drops the prose before and after code that has no fence."""
    definition: re.Pattern[str]
    """Its group is the name that is defined."""

    def bare_code(self, text: str) -> str | None:
        if data := _BARE_JSON.fullmatch(text):
            return data[1]
        return self.trim(text) if self.entry_point.search(text) else None

    def needs(self, code: str, earlier: str) -> bool:
        """Whether the code uses a name that only the earlier block defines."""
        missing = set(self.definition.findall(earlier)) - set(self.definition.findall(code))
        return bool(missing & set(re.findall(r"\w+", code)))


def trim_python(text: str) -> str:
    lines = _from_first(_PYTHON_START, text).split("\n")
    # Prose begins at the margin, and code that is merely broken is left for its build to report.
    margins = [at for at, line in enumerate(lines) if at and line[:1].strip()]
    for end in [len(lines), *reversed(margins[-_MOST_PROSE_LINES:])]:
        code = "\n".join(lines[:end])
        if "def " in code and _parses(code):
            return code
    return "\n".join(lines)


def trim_cuda(text: str) -> str:
    code = _from_first(_CUDA_START, text)
    ends = [found.end() for found in re.finditer(r"\};?[ \t]*(?://.*)?$|^#\s*endif.*", code, re.M)]
    return code[: ends[-1]] if ends else code


def _from_first(start: re.Pattern[str], text: str) -> str:
    found = start.search(text)
    return text[found.start() :] if found else text


def _parses(code: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


PYTHON_DEFINITION = re.compile(r"^(?:def |class |(?=[A-Z_]+ = ))(\w+)", re.MULTILINE)
CUDA_DEFINITION = re.compile(
    r"^(?:#define |(?:__\w+__|static|inline)\s[^;{=]*?(?=\w+\s*\([^;{()]*\)\s*\{))(\w+)",
    re.MULTILINE,
)
JSON = Language("json", re.compile(r"\A\s*[\[{]"), str.strip, re.compile("(?!)()"))
"""For a task whose candidates are data."""


def quoted_lines(candidate: Candidate, file: str | None, line: int | None, around: int = 2) -> str:
    """The model no longer sees what it wrote, so a line's number alone would tell it nothing."""
    if file is None or line is None or file not in candidate.files:
        return ""
    lines = enumerate(clean_code(candidate.files[file]).rstrip().split("\n"), 1)
    return "\n".join(
        f"{'>' if number == line else ' '} {number:4} | {text[:_LONGEST_LINE]}"
        for number, text in lines
        if abs(number - line) <= around
    )
