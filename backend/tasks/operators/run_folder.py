"""A folder of candidates for a folder of problems, as KernelBench lays out a run."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from verification.core.errors import InputError
from verification.core.verdict import Status, Verdict

_GENERATED = re.compile(r"level_(?P<level>\d+)_problem_(?P<id>\d+)_sample_(?P<sample>\d+)_kernel")
_UNTIMED = -1.0


@dataclass(frozen=True)
class Pair:
    problem: Path
    candidate: Path | None
    sample: int = 0

    @property
    def problem_id(self) -> str:
        return _number_of(self.problem) or self.problem.stem


def pairs_of(problems: Sequence[Path], candidates: Path) -> list[Pair]:
    """By equal names, or by the number in `level_1_problem_19_sample_0_kernel.py`."""
    named = [(x, found) for x in candidates.glob("*.py") if (found := _GENERATED.fullmatch(x.stem))]
    levels = {found["level"] for _, found in named}
    if own := re.fullmatch(r"level_?(\d+)", problems[0].resolve().parent.name):
        named = [(path, found) for path, found in named if found["level"] == own[1]]
        if levels and not named:
            raise InputError(f"the problems are of level {own[1]}, and the run is of {min(levels)}")
    elif len(levels) > 1:
        raise InputError(
            "the run has several levels; name the problems' folder level1, or the like"
        )
    pairs = []
    for problem in problems:
        mine = (each for each in named if each[1]["id"] == _number_of(problem))
        samples = sorted((int(found["sample"]), path) for path, found in mine)
        twin = candidates / problem.name
        generated = [Pair(problem, path, sample) for sample, path in samples]
        pairs += [Pair(problem, twin)] if twin.exists() else generated or [Pair(problem, None)]
    return pairs


def kernelbench_results(verdicts: Mapping[Pair, Verdict]) -> bytes:
    """As `eval_results.json`: by problem, an entry; or a list, if any has several samples."""
    entries: dict[str, list[dict[str, Any]]] = {}
    for pair, verdict in verdicts.items():
        entries.setdefault(pair.problem_id, []).append(_entry(pair.sample, verdict))
    is_listed = any(len(each) > 1 for each in entries.values())
    found = {key: each if is_listed else each[0] for key, each in entries.items()}
    return json.dumps(found, indent=1).encode()


def _entry(sample: int, verdict: Verdict) -> dict[str, Any]:
    """What was not evaluated is null, since false would blame the candidate."""
    is_judged, time = verdict.status is not Status.NOT_EVALUATED, verdict.metrics.get("new_time_ms")
    metadata = {"hardware": verdict.device, "status": verdict.status, "message": verdict.message}
    return {
        "sample_id": sample,
        "compiled": verdict.built if is_judged or verdict.built else None,
        "correctness": verdict.correct if is_judged else None,
        "metadata": metadata,
        "runtime": time or _UNTIMED,
        "runtime_stats": {"mean": time, "num_trials": verdict.metrics["rounds"]} if time else {},
    }


def _number_of(problem: Path) -> str | None:
    found = re.match(r"0*(\d+)(?:_|$)", problem.stem)
    return found and found[1]
