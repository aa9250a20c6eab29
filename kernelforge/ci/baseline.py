"""Compares a result with an earlier one, as `--json` printed it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from kernelforge.ci.case import Case
from verification.core.candidate import read_text
from verification.core.errors import InputError
from verification.emulator.findings import Finding

SLOWDOWN = "slowdown"
# A result is compared on the first that it has.
_UNITS = {
    "cycles": "cycles",
    "call_microseconds": "µs",
    "estimated_microseconds": "µs, estimated",
    "modelled_cost": "cost units",
}


class _Figure(NamedTuple):
    value: float
    unit: str
    workload: str


class Baseline:
    def __init__(self, path: Path, allowed_share: float) -> None:
        """Raises `InputError`, so that no work is done for a file that is of no use."""
        self._path, self._allowed_share = path, allowed_share
        try:
            data = json.loads(read_text(path))
            rows = {name_of(x): x for x in data["results"]} if "results" in data else {"": data}
            self._figures = {name: x for name in rows if (x := _figure_of(rows[name]))}
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise InputError(f"{path} is not what --json prints") from None
        if not self._figures:
            raise InputError(f"{path} has no cycles, time or estimate of a result that passed")

    def compared(self, case: Case) -> tuple[Case, str]:
        """The case, failed if it got too slow, and the comparison in words."""
        old, new = self._figures.get("") or self._figures.get(case.name), _figure_of(case.facts)
        if case.errors or not case.is_judged:
            return case, ""
        if not old:
            return case, f"{self._path} has no result to compare it with"
        if not new or new[1:] != old[1:]:
            now = f"{new.unit} on {new.workload}" if new else "no figure"
            said = f"{self._path} has {old.unit} on {old.workload}, and this result has {now}"
            return replace(
                case, facts={**case.facts, "status": "not_evaluated", "message": said}
            ), said
        change = new.value / old.value - 1
        said = f"{new.value:,.12g} {new.unit}, against {old.value:,.12g}: {change:+.1%}"
        if round(change, 9) <= self._allowed_share:
            return case, said
        said += f", where {100 * self._allowed_share:g}% is allowed"
        return replace(case, findings=[Finding(SLOWDOWN, "error", said), *case.findings]), said


def name_of(row: Mapping[str, Any]) -> str:
    """Of one of a folder's results."""
    sample = f", sample {row['sample']}" if row.get("sample") else ""
    return f"{row.get('problem') or row['name']}{sample}"


def _figure_of(facts: Mapping[str, Any]) -> _Figure | None:
    """A check has its estimate at the top, and a verdict among its metrics."""
    metrics = facts.get("metrics", facts)
    workload = facts.get("variant") or f"the {facts.get('estimated_for')}"
    found = (_Figure(float(metrics[x]), _UNITS[x], workload) for x in _UNITS if metrics.get(x))
    return next(found, None) if facts["status"] in ("correct", "clean") else None
