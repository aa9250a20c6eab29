"""`kernelforge.evaluate`."""

import json
import os
from pathlib import Path
from typing import Any

from backend.runtime.evaluation import evaluate_with_artifacts
from backend.service.request import Request
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.verdict import Verdict

_SUFFIXES = (".py", ".json", ".cu")


def evaluate(
    task: str | os.PathLike[str],
    candidate: str | os.PathLike[str] | list[Any] | dict[str, Any],
    **options: object,
) -> Verdict:
    """Judge a candidate in this process, recording nothing.

    `candidate` is a file's path, source text, a list of bundles or a plan. `options` are the flags
    of `kernelforge eval`, such as `shape="3,16,6"`. A bad one raises `ValueError`.
    """
    request = Request("evaluate", os.fspath(task), options)
    if request.settings["cluster"] or request.settings["on"]:
        raise InputError("evaluate judges in this process; the command can use other machines")
    if isinstance(candidate, list | dict):
        files = Candidate.of("candidate.json", json.dumps(candidate))
    elif isinstance(candidate, str) and ("\n" in candidate or not candidate.endswith(_SUFFIXES)):
        files = Candidate.of("candidate" + Path(request.kit.name_for("")).suffix, candidate)
    else:
        files = request.kit.read(Path(candidate))
    return evaluate_with_artifacts(request.task, request.settings, files).verdict
