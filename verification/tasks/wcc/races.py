"""The pairs of lines that race in a candidate. They change no verdict, as good graph kernels race
on purpose."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from verification.core.errors import NotEvaluatedError
from verification.cuda.call import Result
from verification.cuda.ptx.syntax import Place
from verification.emulator.findings import findings_in
from verification.tasks.wcc.case import Case
from verification.tasks.wcc.device import Device

Race = Mapping[str, Any]
"""Its two `places`, each with a `file` and a `line`, and its `count`."""

_MOST_LISTED = 20


def races_in(device: Device, cases: Iterable[Case]) -> list[Race]:
    """The most frequent come first. A GPU shows none."""
    if device.is_gpu:
        return []

    def locate(where: Any) -> Place | None:
        is_device_code = isinstance(where, list)
        return (
            device.runner.compiled.place(str(where[0]), int(where[1])) if is_device_code else None
        )

    calls = map(device.call_for, cases)
    watched = (replace(each, observers={**each.observers, "RaceDetector": ""}) for each in calls)
    counts = Counter[tuple[Place, ...]]()
    # The candidate's host code can write anything among the reports.
    with suppress(NotEvaluatedError, LookupError, TypeError, ValueError):
        for result in device.runner.run(watched):
            for each in findings_in(result.reports, locate) if isinstance(result, Result) else ():
                if len(each.places) == 2:
                    counts[tuple(sorted(each.places))] += int(each.count)
    return [
        {"places": [each._asdict() for each in places], "count": count}
        for places, count in counts.most_common(_MOST_LISTED)
    ]


def racing_lines(races: Sequence[Race], entry: str = "") -> str:
    """Such as `lines 10 and 20; line 20 with itself`. A file other than `entry` is named."""
    return "; ".join(_pair(race, entry) for race in races)


def _pair(race: Race, entry: str) -> str:
    first, second = race["places"]
    one, other = (
        f"{x['line']}" + f" of {x['file']}" * (x["file"] != entry) for x in (first, second)
    )
    return f"line {one} with itself" if first == second else f"lines {one} and {other}"
