"""The faults that the emulator found, as its runtime reports them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from verification.cuda.ptx.syntax import Place

Severity = Literal["error", "warning"]
Locate = Callable[[Any], Place | None]
"""Finds the place of a device's `[file, line]`, or of a host's stack."""


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    summary: str
    reason: str = ""
    remedy: str = ""
    count: int = 1
    places: Sequence[Place] = ()
    labels: Sequence[str] = ()
    """What happens at each place."""

    @property
    def message(self) -> str:
        return ". ".join(filter(None, (self.summary, self.reason, self.remedy)))

    def to_dict(self) -> dict[str, Any]:
        facts = {"kind": self.kind, "severity": self.severity, "message": self.message}
        return {**facts, "count": self.count, "places": [each._asdict() for each in self.places]}


def findings_in(
    reports: Iterable[Mapping[str, Any]], locate: Locate, expand: Callable[[str], str] = str
) -> list[Finding]:
    """Errors come first. `expand` puts names in place of a text's references to host code."""
    by_number: dict[int, dict[str, Any]] = {}
    for report in reports:
        if "finding" in report:
            by_number.setdefault(report["finding"], {}).update(report)
    found = []
    for each in by_number.values():
        places = zip(map(locate, each["places"]), each["labels"], strict=True)
        known = [(place, label) for place, label in places if place]
        summary, reason, remedy = map(expand, each["texts"])
        severity: Severity = "warning" if each["is_warning"] else "error"
        finding = Finding(each["kind"], severity, summary, reason, remedy, each["count"])
        found.append(replace(finding, places=[x for x, _ in known], labels=[x for _, x in known]))
    return _distinct(sorted(found, key=lambda each: each.severity))


def _distinct(findings: list[Finding]) -> list[Finding]:
    """One for each kind and set of lines. Reading too early is the race's doing, and no more."""
    racing = {x for each in findings if _is_racing(each) for x in each.places}
    merged: dict[object, Finding] = {}
    for each in findings:
        if each.kind == "uninitialized" and racing.intersection(each.places[-1:]):
            continue
        key = each.kind, frozenset(each.places) or each.summary
        first = merged.get(key)
        merged[key] = replace(first, count=first.count + each.count) if first else each
    return list(merged.values())


def _is_racing(finding: Finding) -> bool:
    return (finding.kind, finding.severity) == ("race", "error")
