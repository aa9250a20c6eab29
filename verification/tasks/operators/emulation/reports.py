"""What the emulators saw during one order, in terms of the candidate's own files."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from verification.cuda.ptx.syntax import Place
from verification.emulator.findings import Finding, findings_in

_HOST_PLACE = re.compile(r"<at [0-9a-f ]*>|<allocation[^>]*>")
_BLOCK = re.compile(r"of block (\(.*?\)|\d+)")


@dataclass(frozen=True)
class Library:
    """One of the emulators in a candidate's process."""

    locate: Callable[[str, int], Place]
    is_triton: bool
    spill_bytes: Mapping[str, int]
    """By each kernel's symbol."""


@dataclass
class Observed:
    reports: Sequence[dict[str, Any]] = ()
    faults: list[Finding] = field(default_factory=list)
    """They are errors whatever the output."""
    hazards: list[Finding] = field(default_factory=list)
    """Races, and uses of unwritten memory. They are errors if some schedule changes the output."""
    ending: tuple[str, str] | None = None
    """Why a launch was cut short: the kind of reason, and its words."""
    instructions: int = 0
    kernels: set[str] = field(default_factory=set)
    lines: set[Place] = field(default_factory=set)
    """Those that accessed memory, where the call was asked for its coverage."""
    tuners: dict[str, tuple[int, str]] = field(default_factory=dict)
    """How many configurations each autotuned kernel has, and which one ran."""


def observed_in(reports: Sequence[dict[str, Any]], libraries: Sequence[Library]) -> Observed:
    """Raises `LookupError`, `TypeError` or `ValueError` for what no emulator has written."""
    found = Observed(reports)
    for report in reports:
        match report:
            case {"tuned": str(name), "of": int(count), "with": str(chosen)}:
                found.tuners[name[:60]] = count, chosen[:200]
            case {"thread_instructions": int(count)}:
                found.instructions += count
            case {"launched": str(name)}:
                found.kernels.add(name)
            case {"covered": [str(file), int(line)], "library": int(number)}:
                found.lines.add(libraries[number].locate(file, line))
            case {"ending": str(kind), "message": str(text), "place": place, "library": number}:
                where = f"{named(libraries[number].locate(*place))}: " if place else ""
                found.ending = found.ending or (kind, where + text)
    for number, library in enumerate(libraries):
        for each in _findings_of(library, [x for x in reports if x["library"] == number]):
            if each.kind not in ("race", "uninitialized"):
                found.faults.append(each)
            elif not (library.is_triton and each.severity == "warning"):  # It repeats its stores.
                found.hazards.append(each)
    return found


def named(place: Place) -> str:
    return f"{place.file}, line {place.line}"


def described(finding: Finding) -> str:
    return ": ".join([*filter(None, [lines_of(finding.places)]), finding.message])


def lines_of(places: Sequence[Place]) -> str:
    distinct = sorted(set(places))
    if len(distinct) > 1 and len({each.file for each in distinct}) == 1:
        *others, last = (str(each.line) for each in distinct)
        return f"{distinct[0].file}, lines {', '.join(others)} and {last}"
    return " and ".join(map(named, distinct))


def may_be_a_spare_load(finding: Finding) -> bool:
    """Triton repeats a load in the threads of a block that have no element of their own."""
    blocks = {found[1] for label in finding.labels if (found := _BLOCK.search(label))}
    reads = any(label.endswith("reads") for label in finding.labels)
    return finding.kind == "race" and reads and len(blocks) == 1 and "tensor" in finding.summary


def _findings_of(library: Library, reports: Sequence[dict[str, Any]]) -> list[Finding]:
    def locate(where: Any) -> Place | None:
        return library.locate(str(where[0]), int(where[1])) if isinstance(where, list) else None

    return findings_in(reports, locate, lambda text: _HOST_PLACE.sub(_in_host_code, text)[:600])


def _in_host_code(found: re.Match[str]) -> str:
    return "a line of its host code" if found[0].startswith("<at") else "an allocation"
