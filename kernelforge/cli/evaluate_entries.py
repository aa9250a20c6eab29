"""`eval TASK FOLDER/`: a contest's entries, each under the name of its file or folder."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from backend.service.request import Request
from backend.tasks.kit import TaskKit
from kernelforge.ci.case import Case
from kernelforge.cli.batch import Submission, judge_all
from kernelforge.cli.output import print_json, print_table
from verification.core.candidate import read_text
from verification.core.errors import InputError

_LONGEST_MESSAGE = 120


def evaluate_entries(
    task: str, folder: Path, settings: Mapping[str, object], *, as_json: bool
) -> list[Case]:
    if settings.get("author"):
        raise InputError("a folder's entries are named by their files, so leave out --as")
    checked = Request("evaluate", task, settings)  # Bad flags are refused at once.
    kit, objective = checked.kit, checked.kit.task.objective

    def request_for(name: str, file: Path) -> Request:
        return Request("evaluate", task, {**settings, "author": name}).with_file(file)

    files = _entries_in(folder, kit, Path(task))
    submissions = [Submission(name, x, partial(request_for, name, x)) for name, x in files]
    outcomes = judge_all(submissions, (task, folder.resolve(), sorted(checked.settings.items())))
    variant = kit.task.variant
    results = [objective.of(x) if x and x.variant == variant else None for _, x in outcomes]
    ranked = sorted(zip(outcomes, results, strict=True), key=lambda each: each[1] or math.inf)
    rows: list[dict[str, Any]] = [
        {"place": result and 1 + sum(x < result for x in results if x), "name": case.name}
        | {"result": result, **case.facts}
        for (case, _), result in ranked
    ]
    if as_json:
        print_json({"results": rows})
    else:
        cells = (
            (x["place"] or "", x["name"], x["status"], x["message"][:_LONGEST_MESSAGE])
            for x in rows
        )
        print_table(("place", "name", "status", "message"), cells)
    return [case for case, _ in outcomes]


def _entries_in(folder: Path, kit: TaskKit, problem: Path) -> list[tuple[str, Path]]:
    """Each entry's name and main file. One with several files is a folder."""
    suffixes = {Path(kit.name_for(text)).suffix for text in ("", "[]")}

    def sources_in(place: Path) -> list[Path]:
        found = (x for x in sorted(place.iterdir()) if x.suffix.lower() in suffixes and x.is_file())
        return [x for x in found if _is_shown(x) and x.resolve() != problem.resolve()]

    entries = [(each.stem, each) for each in sources_in(folder)]
    for team in sorted(each for each in folder.iterdir() if each.is_dir() and _is_shown(each)):
        if sources := sources_in(team):
            entries.append((team.name, _main_of(sources, kit)))
    if not entries:
        raise InputError(f"{folder} has no {' or '.join(sorted(suffixes))} file to judge")
    return entries


def _main_of(sources: list[Path], kit: TaskKit) -> Path:
    """Where that cannot be told, judging the first one says what is amiss."""
    try:
        main = kit.assemble({each.name: read_text(each) for each in sources}).entry
    except InputError:
        return sources[0]
    return sources[0].with_name(main)


def _is_shown(path: Path) -> bool:
    """Archives and interpreters leave others behind, and the vliw task supplies problem.py."""
    return not path.name.startswith((".", "__")) and path.name != "problem.py"
