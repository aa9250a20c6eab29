"""Runs the race detector on the Indigo suite. Usage: python -m benchmarks.indigo FOLDER [PROCESSES]

FOLDER is `indigo` in a checkout of github.com/JohnJacobsonIII/HiRace-Artifact-SC24.
"""

import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from verification.check.options import CheckOptions
from verification.check.program import read_program
from verification.check.result import CheckStatus
from verification.check.run import check_program

_RACY = re.compile("atomicBug|guardBug|syncBug|raceBug")
_LEAST_CAUGHT = 340


def outcome_of(suite: Path, cache: Path, source: Path) -> str:
    """A racy program stops at the first graph that shows a race. A clean one runs on them all."""
    is_racy = bool(_RACY.search(source.name))
    for graph in sorted(suite.glob("input/*"), key=lambda each: -each.stat().st_size):
        arguments = [str(graph), "256", "256"]
        program = read_program([source], [suite / "indigo_include"], (), arguments)
        result = check_program(program, CheckOptions(), cache)
        if is_racy and any((x.kind, x.severity) == ("race", "error") for x in result.findings):
            return "racy, caught"
        if not is_racy and result.status is not CheckStatus.CLEAN:
            return "clean, NOT CLEAN"
    return "racy, MISSED" if is_racy else "clean, clean on every graph"


def main(folder: str, processes: str = "2") -> None:
    suite, outcomes = Path(folder), Counter[str]()
    everything = sorted(suite.glob("indigo_sources/*/*.cu"))
    sources = [x for x in everything if _RACY.search(x.name) or "Bug" not in x.name]
    if not sources:
        sys.exit(f"{suite} has no indigo_sources")
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(int(processes)) as pool:
        found = pool.map(partial(outcome_of, suite, Path(cache)), sources)
        for source, outcome in zip(sources, found, strict=True):
            outcomes[outcome] += 1
            print(f"{source.name}: {outcome}", file=sys.stderr)
    for outcome, count in sorted(outcomes.items()):
        print(f"{count:4} {outcome}")
    sys.exit(outcomes["racy, caught"] < _LEAST_CAUGHT or outcomes["clean, NOT CLEAN"] > 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
