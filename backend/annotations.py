"""What a verdict says of single lines. The editor, SARIF and agents' answers all show these."""

import re
from collections.abc import Collection, Iterator

from verification.core.verdict import Status, Verdict
from verification.cuda.ptx.syntax import Place
from verification.emulator.findings import Finding, Severity


def findings_of(verdict: Verdict, files: Collection[str]) -> Iterator[Finding]:
    """The fault comes first. It may have no place."""
    if verdict.status not in (Status.CORRECT, Status.NOT_EVALUATED):
        yield finding_in(verdict.message, verdict.status, "error", files)
    for race in verdict.metrics.get("races", ()):
        said = "these accesses race" + ", though no result was wrong" * verdict.correct
        places = [Place(each["file"], each["line"]) for each in race["places"]]
        yield Finding("race", "warning" if verdict.correct else "error", said, places=places)
    for warning in verdict.metrics.get("warnings", ()):
        yield finding_in(warning, "warning", "warning", files)


def finding_in(message: str, kind: str, severity: Severity, files: Collection[str]) -> Finding:
    """At the places that the message names, as in "new.py, lines 4, 8 and 9"."""
    names = "|".join(map(re.escape, files))
    found = re.findall(rf"({names}), lines? (\d+(?:(?:, | and )\d+)*)", message)
    places = [Place(name, int(x)) for name, lines in found for x in re.findall(r"\d+", lines)]
    return Finding(str(kind), severity, message, places=places)
