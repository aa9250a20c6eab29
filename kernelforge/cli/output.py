"""What the commands print, and the codes that they exit with."""

import json
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any

from backend.catalog import figures_of
from verification.core.verdict import Status, Verdict, small_print


class ExitCode(IntEnum):
    SUCCESS = 0
    CANDIDATE_FAILED = 1
    BAD_INPUT = 2
    NOT_EVALUATED = 3
    CTRL_C = 130

    @classmethod
    def of(cls, verdict: Verdict) -> "ExitCode":
        if verdict.status is Status.NOT_EVALUATED:
            return cls.NOT_EVALUATED
        return cls.SUCCESS if verdict.correct else cls.CANDIDATE_FAILED


def print_json(data: object) -> None:
    print(json.dumps(data, allow_nan=False))


def print_verdict(verdict: Verdict) -> None:
    print(f"{verdict.status}: {plain(verdict.message)}")
    for stage in verdict.stages:
        detail = f"{stage.detail} ({stage.seconds:.2f} s)" if stage.outcome == "passed" else ""
        print(f"  {stage.name:8} {stage.outcome:8} {detail}".rstrip())
    if (figures := figures_of(verdict)).texts:
        print(f"  {figures.title:8} {figures}")
    print(f"  {small_print(verdict)}")
    if verdict.output.strip() and not verdict.correct:
        print("It printed, at the end:", *map(plain, verdict.output.splitlines()[-10:]), sep="\n  ")


def print_baselines(report: Mapping[str, Any]) -> None:
    if "vertices" in report:
        print("{vertices:,} vertices, {edges:,} edges, {components:,} components".format(**report))
    rows = []
    for row in report["baselines"]:
        time = row["microseconds"]
        result = "{median:,.1f} µs ({low:,.1f} to {high:,.1f})".format(**time) if time else None
        rows.append((row["name"], row["device"] or "", result or f"not run: {row['reason']}"))
    print_table(["Baseline", "Device", "Median (95% interval)"], rows)
    if itself := report.get("against_itself"):
        print(
            "The reference against itself: {median:.3f}× ({low:.3f} to {high:.3f})".format(**itself)
        )


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        *(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*(plain(str(cell)) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 10_000  # A pipe gets whole lines.
    console.print(table)


def plain(text: str) -> str:
    """A candidate's text must not steer the terminal."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)
