"""One verdict or check, in the terms that CI reports share."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from backend.annotations import finding_in, findings_of
from verification.check.program import Program
from verification.check.result import CheckResult, CheckStatus
from verification.core.verdict import Verdict
from verification.cuda.ptx.syntax import Place
from verification.emulator.findings import Finding
from verification.estimate.words import describe_hint

HINT = "hint"
_PASSED = "correct", "clean"


@dataclass(frozen=True)
class Case:
    name: str
    file: Path
    """The main file. A finding with no place is shown at its top."""
    facts: Mapping[str, Any]
    """What `--json` prints."""
    findings: Sequence[Finding] = ()
    """Their files are named from the working folder."""

    @classmethod
    def of_verdict(cls, name: str, file: Path, verdict: Verdict, files: Collection[str]) -> Self:
        """`files` are the candidate's."""
        found = *findings_of(verdict, files), *_hints(verdict.metrics.get("estimate"))
        return cls(name, file, verdict.to_dict(), [_within(file.parent, each) for each in found])

    @classmethod
    def of_check(cls, program: Program, result: CheckResult) -> Self:
        main, found = program.shown(program.sources.entry), [*result.findings]
        if result.status in (CheckStatus.BUILD_ERROR, CheckStatus.TIMEOUT):
            names = [*map(program.shown, program.files)]
            found.append(finding_in(result.message, result.status, "error", names))
        return cls(main, Path(main), result.to_dict(), [*found, *_hints(result.estimate)])

    @property
    def is_judged(self) -> bool:
        return self.facts["status"] not in ("not_evaluated", "unreadable")

    @property
    def errors(self) -> list[Finding]:
        """At least one, if it failed."""
        found = [each for each in self.findings if each.severity == "error"]
        has_failed = self.is_judged and self.facts["status"] not in _PASSED
        whole = Finding(self.facts["status"], "error", self.facts["message"])
        return found or [whole] * has_failed


def _hints(estimate: Mapping[str, Any] | None) -> Iterable[Finding]:
    for each in estimate["hints"] if estimate else ():
        places = [Place(each["file"], each["line"])] * bool(each["line"])
        yield Finding(HINT, "warning", describe_hint(each), places=places)


def _within(folder: Path, finding: Finding) -> Finding:
    places = [Place(os.fspath(folder / file), line) for file, line in finding.places]
    return replace(finding, places=places)
