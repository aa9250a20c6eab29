"""The constants that a source marks as tunable, as a space to search.

constexpr int BLOCK = 256;  // tunable: 64, 128, 256
#define ROUNDS 2            // tunable: 1..4
WARPS = 4                   # tunable: 2, 4, 8
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from backend.tasks.kit import Knobs
from verification.core.candidate import Candidate, clean_code
from verification.core.errors import InputError

_VALUE = r"(?:-?\d[\w.]*|[tT]rue|[fF]alse)"
_CONSTANT = re.compile(
    rf"(?:#\s*define\s+\w+\s+\(?|\w\s*[={{]\s*|['\"]\s*:\s*)({_VALUE})\s*[)}}]?\s*[;,]?\s*$"
)
# The word opens its comment, or comes later and has a list.
_WORD = r"(?:\s*@?tunable\b\s*(?P<colon>[:=])?|.*?\btunable\s*(?P<later>[:=]))"
_MARK = re.compile(rf"(?://|/\*){_WORD}", re.IGNORECASE)
# A Python file may hold C++ in a string.
_MARK_IN_PYTHON = re.compile(rf"(?://|/\*|#(?!\s*(?:define|pragma)\b)){_WORD}", re.IGNORECASE)
_LIST = re.compile(rf"[\s\[{{(]*{_VALUE}\b")
_RANGE = re.compile(r"(\d{1,9})(?:\.\.\.?|-)(\d{1,9})")
_MOST_VALUES = 256
_EXAMPLE = "constexpr int BLOCK = 256;  // tunable: 64, 128, 256"


@dataclass(frozen=True)
class _Tunable:
    file: str
    line: int
    """From 0."""
    span: tuple[int, int]
    values: Sequence[str]
    written: str

    @property
    def key(self) -> str:
        return f"{self.file}:{self.line + 1}"


class TunableSource:
    """A knob's value is a position in its list, so that any literal may be listed."""

    def __init__(self, candidate: Candidate) -> None:
        """Raises `InputError` for a mark that cannot be read."""
        self._candidate = candidate
        self._lines = _lines_of(candidate)
        self._tunables = [each for file in self._lines for each in _marked(file, self._lines[file])]
        self.knobs = {each.key: range(len(each.values)) for each in self._tunables}
        self.start = {each.key: each.values.index(each.written) for each in self._tunables}

    def candidate_with(self, knobs: Knobs) -> Candidate:
        lines = {file: list(each) for file, each in self._lines.items()}
        for each in self._tunables:
            text, (begin, end) = lines[each.file][each.line], each.span
            lines[each.file][each.line] = text[:begin] + each.values[knobs[each.key]] + text[end:]
        files = {file: "\n".join(each) for file, each in lines.items()}
        return Candidate(self._candidate.entry, files)

    def knobs_of(self, candidate: Candidate) -> Knobs | None:
        lines, knobs = _lines_of(candidate), {}
        lines[self._candidate.entry] = lines[candidate.entry]
        for each in self._tunables:
            text = "".join(lines.get(each.file, [])[each.line : each.line + 1])
            value = re.match(_VALUE, text[each.span[0] :])
            if not value or value[0] not in each.values:
                return None
            knobs[each.key] = each.values.index(value[0])
        return knobs if self.candidate_with(knobs).digest == candidate.digest else None


def _lines_of(candidate: Candidate) -> dict[str, list[str]]:
    return {file: clean_code(text).split("\n") for file, text in candidate.files.items()}


def _marked(file: str, lines: Sequence[str]) -> Iterator[_Tunable]:
    for number, text in enumerate(lines):
        if not (mark := (_MARK_IN_PYTHON if file.endswith(".py") else _MARK).search(text)):
            continue
        code, listed = text[: mark.start()], text[mark.end() :].partition("*/")[0]
        is_list = _LIST.match(listed)
        if not code.strip():  # On a line of its own it marks the next, unless it is prose.
            if not is_list or "//" in mark[0][2:]:
                continue
            number += 1
            code = "".join(lines[number : number + 1]).partition("//")[0]
        if not (is_list or mark["colon"] or mark["later"]):
            listed = ""  # A remark.
        constant = _CONSTANT.search(code)
        values = constant and _values(listed, constant[1])
        if not (constant and values):
            problem = f"list up to {_MOST_VALUES} values" if constant else "mark a plain constant"
            raise InputError(f"{file}, line {number + 1}: {problem}, as in: {_EXAMPLE}")
        if len(values) > 1:
            yield _Tunable(file, number, constant.span(1), values, constant[1])


def _values(listed: str, written: str) -> list[str] | None:
    """With no list, a whole number is tried from a quarter to four times as large."""
    values: list[str] = []
    for word in re.findall(r"[^\s,|;\[\]{}()]+", re.sub(r"\s*(\.\.+)\s*", r"\1", listed)):
        if ends := _RANGE.fullmatch(word):
            values += map(str, range(int(ends[1]), int(ends[2]) + 1)[: _MOST_VALUES + 1])
        elif re.fullmatch(_VALUE, word):
            values.append(word)
        else:
            break  # The rest is a remark.
    if not listed.strip():
        values = _around(written)
    if not values or len(values) > _MOST_VALUES:
        return None
    values = list(dict.fromkeys([*values, written]))
    return sorted(values, key=int) if all(map(str.isdecimal, values)) else values


def _around(written: str) -> list[str]:
    fixed: Mapping[str, list[str]] = {
        "true": ["false"],
        "false": ["true"],
        "True": ["False"],
        "False": ["True"],
        "0": ["1"],
    }
    if written in fixed or not (whole := re.fullmatch(r"(\d+)([uUlL]*)", written)):
        return fixed.get(written, [])
    return [f"{max(int(whole[1]) * 2**power // 4, 1)}{whole[2]}" for power in range(5)]
