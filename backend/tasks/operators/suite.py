"""A folder of problems, and the sizes that each of them takes."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from backend.tasks.operators import settings_for
from verification.core.errors import InputError
from verification.core.options import read_options
from verification.tasks.operators.options import ProblemSource, sizes_in
from verification.tasks.operators.problem import Problem
from verification.tasks.operators.task import OperatorTask


def problems_in(folder: Path) -> list[Path]:
    """The folder's problems, in the order of the numbers that KernelBench's names begin with."""
    found = [path for path in folder.glob("*.py") if not path.name.startswith(("_", "."))]
    if not found:
        raise InputError(f"there is no problem (a .py file) in {folder}")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(9), path.name))


def with_own_sizes(problem: str, settings: Mapping[str, object]) -> dict[str, object]:
    """Among several problems, each takes those of --set's constants that it has."""
    own = ",".join(f"{name}={value}" for name, value in _sizes_for(problem, settings).items())
    return {**settings, "set": own or None}


def refuse_unknown_sizes(problems: Sequence[str], settings: Mapping[str, object]) -> None:
    asked = sizes_in(read_options(ProblemSource, settings).set)
    if unknown := asked.keys() - {name for each in problems for name in _sizes_for(each, settings)}:
        raise InputError(f"no problem has a constant {min(unknown)} to set")


def _sizes_for(problem: str, settings: Mapping[str, object]) -> dict[str, str]:
    asked, chosen = sizes_in(read_options(ProblemSource, settings).set), settings_for(problem)
    if chosen or problem == OperatorTask.name:
        with suppress(InputError):  # Its own run will say what is wrong with it.
            constants = Problem.of(read_options(ProblemSource, chosen or {})).constants
            return {name: value for name, value in asked.items() if name in constants}
    return {}
