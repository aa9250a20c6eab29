"""How many small faults in the shipped GPU starters the verdict catches, with no flags."""

import re
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from backend.runtime.executor import usable_cores
from benchmarks.figure import Figure
from verification.core.candidate import Candidate
from verification.core.verdict import Status
from verification.tasks.operators.options import ProblemOptions
from verification.tasks.operators.task import OperatorTask

_STARTERS = (
    ("softmax", "Triton"),
    ("layer_norm", "Triton"),
    ("gemm_bf16", "Triton"),
    ("gemm_bias_relu", "Triton"),
    ("gemm_bias_relu", "CUDA"),
)
_KERNEL_BODY = re.compile(r"(?s)(?:@triton.jit\n.*?:\n|__global__.*?\{\n)(.*?)\n(?:\n|\})")
_MUTATIONS = {
    "sign": [(r" \+ ", " - "), (r" - ", " + "), (r" \+= ", " -= "), (" / ", " * ")],
    "bound": [(r"< (\w+)", r"< \1 - 1"), (r"(range\(|start = |step = )0(?=, K|;)", r"\g<1>1")],
    "index": [
        (r"program_id\((\d)\)", r"program_id(\1) // 2"),
        (r"(load|store)\((\w+) \+", r"\1(\2 + 1 +"),
        (r"\[(i|j|step)\]\[(i|j|step)\]", r"[\2][\1]"),
        (r"Idx\.x", "Idx.y"),
    ],
    "constant": [
        (r"total = 0;", "total = 0.01;"),
        (r'-float\("inf"\)', "0.0"),
        (r"(, |inside, other=)0(\.0)?\)", r"\g<1>0.5)"),
        (r"/ columns", "/ (columns - 1)"),
        (r"epsilon", "epsilon * 100"),
    ],
    "barrier": [(r"__syncthreads\(\);", "")],
}
# These change nothing at the shipped sizes, where K is a whole number of tiles.
_EQUIVALENT = ("start - j < k", "start - i < k", "start < k - 1")


class Mutant(NamedTuple):
    problem: str
    kind: str
    line: str
    source: str


def mutants() -> Iterator[Mutant]:
    """Each changes one place in a kernel."""
    for problem, language in _STARTERS:
        source = OperatorTask(ProblemOptions(problem), Path()).starters()[language].text
        body = _KERNEL_BODY.search(source)
        assert body
        for kind, rules in _MUTATIONS.items():
            for pattern, replacement in rules:
                for found in re.compile(pattern).finditer(source, *body.span(1)):
                    before = source[: found.start()] + found.expand(replacement)
                    changed = before + source[found.end() :]
                    line = changed.split("\n")[before.count("\n")].strip() or f"no {found[0]}"
                    if not any(each in line for each in _EQUIVALENT):
                        yield Mutant(problem, kind, line, changed)


def measure_mutants(home: Path) -> Iterator[Figure]:
    with ProcessPoolExecutor(usable_cores()) as processes:
        statuses = list(processes.map(partial(_status_of, home), mutants()))
    built = [each for each in statuses if each is not Status.BUILD_ERROR]
    caught = sum(each not in (Status.CORRECT, Status.NOT_EVALUATED) for each in built)
    yield Figure("Mutants that compile", len(built), 100, "", more_is_better=True)
    yield Figure("Those that are caught", 100 * caught / len(built), 98, "%", more_is_better=True)


def _status_of(cache: Path, mutant: Mutant) -> Status:
    task = OperatorTask(ProblemOptions(mutant.problem), cache)
    status = task.evaluate(Candidate.of("mutant.py", mutant.source)).status
    print(f"{status:<14} {mutant.problem}, {mutant.kind}: {mutant.line}", file=sys.stderr)
    return status
