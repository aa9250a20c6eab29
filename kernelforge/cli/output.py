"""What the commands print and write, and the codes that they exit with."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import IO, Any

from backend.catalog import figures_of
from kernelforge._text import plain
from verification.core.errors import InputError
from verification.core.verdict import Status, Verdict, small_print
from verification.estimate.words import hints_of, parts_of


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
    if estimate := verdict.metrics.get("estimate"):
        for title, rows in (("estimate", parts_of(estimate)), ("hint", hints_of(estimate))):
            print(*(f"  {title:8} {plain(each)}\n" for each in rows), sep="", end="")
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


def check_writable(out: Path, flag: str = "--out") -> None:
    """Before the work, rather than after it."""
    if out.is_dir() or not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"{flag} must be a file in a folder that you can write to; {out} is not")


def write_whole(path: Path, content: bytes) -> None:
    with writing_whole(path) as file:
        file.write(content)


@contextmanager
def writing_whole(path: Path) -> Iterator[IO[bytes]]:
    """A failed write leaves the file that was there."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with unfinished.open("wb") as file:
            yield file
        unfinished.replace(path)
    except OSError as error:
        raise InputError(
            f"cannot write {path}: {error.strerror}; the result is in the store"
        ) from None
    finally:
        with suppress(OSError):
            unfinished.unlink()


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {out}: {error.strerror}") from None
    if not os.access(out, os.W_OK):
        raise InputError(f"cannot write to {out}")
