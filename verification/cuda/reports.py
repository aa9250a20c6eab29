"""Reads what nvcc and ptxas print."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from verification.cuda.ptx.parse import own_files_in
from verification.cuda.ptx.syntax import Place

# As NVIDIA's front end, g++ and ptxas write them; then those without a place.
_ERROR = re.compile(
    r"""^(?: (?P<file>[^\s(:][^:\n]*?) (?:\((?P<line>\d+)\) | :(?P<gcc_line>\d+)(?::\d+)?):
             \ (?:fatal\ |catastrophic\ )?[eE]rror[^:\n]*:
           | ptxas\ [^\n]*?,\ line\ (?P<ptx_line>\d+);\ (?:error|fatal)\ *:
           | (?:ptxas|nvcc|nvlink)\ +(?:error|fatal)\ *: | [eE]rror: )\ *(?P<text>.*)""",
    re.MULTILINE | re.VERBOSE,
)
_FOLLOW_UPS = ("Ptx assembly aborted", "ld returned")
_PTX_POSITION = re.compile(r"(?:\.loc|inlined_at)\s+(\d+)\s+([1-9]\d*)")
_USER = re.compile(r"line (\d+) of (.+?)\s*$", re.MULTILINE)
_ENTRY = re.compile(r"Compiling entry function '([^']+)'")
_LONGEST_ERROR = 500


@dataclass(frozen=True)
class Resources:
    symbol: str
    registers: int
    shared_bytes: int
    stack_bytes: int
    spill_store_bytes: int
    spill_load_bytes: int

    @property
    def spill_bytes(self) -> int:
        return self.spill_store_bytes + self.spill_load_bytes

    @property
    def name(self) -> str:
        return plain_name(self.symbol)


def plain_name(symbol: str) -> str:
    """A C++ symbol's name, without its namespaces, template arguments and parameters."""
    name, rest = symbol, re.sub(r"^_ZN?L?", "", symbol)
    while rest != symbol and (length := re.match(r"L?(\d+)", rest)):
        end = length.end() + int(length[1])
        name, rest = rest[length.end() : end], rest[end:]
        if not symbol.startswith("_ZN"):
            break
    return name


def resources_in(log: str) -> list[Resources]:
    """Each kernel's resources, from the log of `ptxas -v`."""
    _, *parts = _ENTRY.split(log)
    units = ("registers", "bytes smem", "bytes stack", "bytes spill stores", "bytes spill loads")
    return [
        Resources(symbol, *(_number_before(unit, report) for unit in units))
        for symbol, report in zip(parts[::2], parts[1::2], strict=True)
    ]


def _number_before(unit: str, report: str) -> int:
    """The functions that a kernel calls follow it in the report, with spills of their own."""
    numbers = [int(each) for each in re.findall(rf"(\d+) {unit}", report)]
    return sum(numbers) if "spill" in unit else max(numbers[:1], default=0)


def errors_in(log: str, ptx: str, *own_files: str) -> list[tuple[Place | None, str]]:
    """Each error with its place in the candidate's own files, if it has one there."""
    found = []
    for error in _ERROR.finditer(log):
        text, place = error["text"][:_LONGEST_ERROR], None
        if error["ptx_line"]:
            place = _source_of_ptx_line(ptx, int(error["ptx_line"]), own_files)
        elif error["file"] and not error["file"].startswith("/"):
            place = Place(error["file"], int(error["line"] or error["gcc_line"]))
        else:  # A library's template, and who asked for it.
            users = (Place(file, int(line)) for line, file in _USER.findall(log, error.end()))
            place = next((each for each in users if each.file in own_files), None)
        if not text.startswith(_FOLLOW_UPS):
            found.append((place, text))
    return found


def _source_of_ptx_line(ptx: str, line: int, own_files: Collection[str]) -> Place | None:
    files = own_files_in(ptx, own_files)
    for text in reversed(ptx.splitlines()[:line]):
        for file, number in _PTX_POSITION.findall(text):
            if file in files:
                return Place(files[file], int(number))
    return None
