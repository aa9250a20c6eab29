"""The flags that `eval` and `check` have for CI."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kernelforge._text import plain
from kernelforge.cli.output import ExitCode, check_writable, write_whole
from verification.core.errors import InputError

if TYPE_CHECKING:
    from kernelforge.ci.case import Case

DEFAULT_SLOWDOWN = "2%"
SarifFlag = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the findings as SARIF.")
]
JunitFlag = Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit's XML.")]
BaselineFlag = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="What --json printed earlier. Fail if this is slower."),
]
SlowdownFlag = Annotated[
    str, typer.Option(metavar="SHARE", help="How much slower than --baseline it may be.")
]


class CiReports:
    """Make it before the work: it refuses what would fail afterwards."""

    def __init__(
        self, sarif: Path | None, junit: Path | None, baseline: Path | None, max_slowdown: str
    ) -> None:
        from kernelforge.ci.baseline import Baseline

        for flag, path in (("--sarif", sarif), ("--junit", junit)):
            if path:
                check_writable(path, flag)
        self._sarif, self._junit, share = sarif, junit, _share_in(max_slowdown)
        self._baseline = Baseline(baseline, share) if baseline else None

    def conclude(self, cases: Sequence["Case"]) -> ExitCode:
        """Compare, and write the files. Returns the code that the cases call for."""
        from kernelforge.ci.junit import junit_of
        from kernelforge.ci.sarif import sarif_of

        cases = [*map(self._compared, cases)]
        for path, report_of in ((self._sarif, sarif_of), (self._junit, junit_of)):
            if path:
                write_whole(path, report_of(cases))
        return max(map(_code_of, cases))

    def _compared(self, case: "Case") -> "Case":
        case, said = self._baseline.compared(case) if self._baseline else (case, "")
        if said:
            print(
                plain(f"{'slower' if case.errors else 'baseline'}: {case.name}: {said}"),
                file=sys.stderr,
            )
        return case


def _code_of(case: "Case") -> ExitCode:
    if not case.is_judged:
        is_unreadable = case.facts["status"] == "unreadable"
        return ExitCode.BAD_INPUT if is_unreadable else ExitCode.NOT_EVALUATED
    return ExitCode.CANDIDATE_FAILED if case.errors else ExitCode.SUCCESS


def _share_in(text: str) -> float:
    """A bare 5 could mean 5% or five times, so it is refused."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?%|(0|0?\.\d+)", text.strip())
    if not found:
        raise InputError(f"--max-slowdown is a share, such as 5% or 0.05, and not {text!r}")
    return float(found[1]) / 100 if found[1] else float(found[2])
