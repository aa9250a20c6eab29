"""The `wcc` task's measurements, on the emulator."""

import statistics
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.product import KERNELFORGE, environment_for
from verification.core.candidate import Candidate
from verification.cuda.call import Schedule
from verification.tasks.wcc.device import CudaBuilder
from verification.tasks.wcc.inputs import large_cases
from verification.tasks.wcc.options import WccOptions
from verification.tasks.wcc.task import WccTask

_KERNEL = Path(__file__).parents[1] / "tests/verification/tasks/wcc/kernels/cas_union_find.cu"
_RACY = _KERNEL.with_name("lost_update.cu")
_REPEATS, _SEEDS, _SHRUNK_VERTICES = 5, 20, 12


def measure_wcc(folder: Path) -> Iterator[Figure]:
    homes = [folder / f"wcc{number}" for number in range(_REPEATS)]
    seconds = statistics.median(map(_seconds_to_verify, homes))
    yield Figure("Verify cas_union_find.cu, with an empty compile cache", seconds, 15)

    builder = CudaBuilder(homes[0] / "cache", 600)
    compiled = builder.compile(Candidate.of(_KERNEL.name, _KERNEL.read_text("utf-8")), None)
    device, rates = builder.on_emulator(compiled), []
    for seed in range(_REPEATS):
        cases = (replace(case, schedule=Schedule.RANDOM) for case in large_cases(seed, 10_000))
        counters = [run.counters for run in device.run(cases)]
        instructions = sum(each["thread_instructions"] for each in counters)
        rates.append(1000 * instructions / sum(each["call_nanoseconds"] for each in counters))
    name = "Thread-instructions under the random schedule"
    yield Figure(name, statistics.median(rates), 50, "million/s", more_is_better=True)

    task = WccTask(WccOptions(device="emulator"), homes[0] / "cache")
    racy = Candidate.of(_RACY.name, _RACY.read_text("utf-8"))
    verdicts = (task.evaluate(racy, seed) for seed in range(_SEEDS))
    found = (each.counterexample or {} for each in verdicts)
    caught = sum(bool(x.get("offending_edge")) and x["vertices"] <= _SHRUNK_VERTICES for x in found)
    name = f"Seeds that catch a lost update, and shrink it to {_SHRUNK_VERTICES} vertices"
    yield Figure(name, caught, _SEEDS, f"of {_SEEDS}", more_is_better=True)


def _seconds_to_verify(home: Path) -> float:
    started = time.perf_counter()
    command = [str(KERNELFORGE), "eval", "wcc", str(_KERNEL), "--device", "emulator"]
    subprocess.run(command, env=environment_for(home), capture_output=True, check=True)
    return time.perf_counter() - started
