"""SARIF 2.1.0, which GitHub's code scanning and editors show on the lines of the source."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from kernelforge.ci.case import HINT, Case
from verification.cuda.ptx.syntax import Place
from verification.emulator.findings import Finding

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
Data = dict[str, Any]


def sarif_of(cases: Sequence[Case]) -> bytes:
    """What could not be judged is no result, but a notification that the run is incomplete."""
    results = [
        result
        for case in cases
        for finding in (*case.errors, *(x for x in case.findings if x.severity != "error"))
        for result in _results(finding, case)
    ]
    notifications = [
        {"level": "error", "message": _text(f"{each.name}: {each.facts['message']}")}
        for each in cases
        if not each.is_judged
    ]
    rules = [
        {"id": kind, "shortDescription": _text(kind.replace("_", " ").capitalize())}
        for kind in sorted({each["ruleId"] for each in results})
    ]
    ending = {"executionSuccessful": not notifications, "toolExecutionNotifications": notifications}
    run = {"tool": {"driver": {"name": "KernelForge", "rules": rules}}, "invocations": [ending]}
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run | {"results": results}]}
    return json.dumps(log, indent=1).encode()


def _results(finding: Finding, case: Case) -> Iterator[Data]:
    """One for each place, since viewers mark only a result's first location."""
    places = list(dict.fromkeys(finding.places)) or [Place(os.fspath(case.file), 1)]
    labels = dict(zip(finding.places, finding.labels, strict=False))
    for place in places:
        others = (each for each in places if each != place)
        yield {
            "ruleId": finding.kind,
            "level": "note" if finding.kind == HINT else finding.severity,
            "message": _text(finding.message),
            "locations": [_location(place)],
            "relatedLocations": [
                _location(each) | {"id": number, "message": _text(labels.get(each) or "also here")}
                for number, each in enumerate(others, 1)
            ],
        }


def _location(place: Place) -> Data:
    file = Path(place.file).absolute()
    root = next((x for x in (Path.cwd(), *Path.cwd().parents) if (x / ".git").exists()), Path.cwd())
    relative = os.path.relpath(file, root)
    uri = file.resolve().as_uri() if relative.startswith("../") else quote(os.fsencode(relative))
    region = {"startLine": max(place.line, 1)}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}


def _text(message: str) -> Data:
    """In SARIF, `[i](0)` would be a link."""
    return {"text": message.replace("](", "] (")}
