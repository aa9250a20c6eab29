"""Whether verdicts hold on a machine that is busy, is stopped for a while, or has a damaged cache.

`python -m benchmarks.machine_faults FOLDER` adds the `wcc` kernels in a folder that you name.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.figure import Figure
from benchmarks.product import KERNELFORGE, environment_for

Evaluation = tuple[str, ...]
"""The arguments of `kernelforge eval`."""

_TASKS = Path(__file__).parents[1] / "verification/tasks"
_BRIEF_WCC = "--epsilon", "0.1", "--graph-size", "1000"
_BRIEF_OPERATOR = "--epsilon", "0.5", "--against", "eager", "--time-seconds", "0.1"
_RIVALS, _STOPPED_SECONDS = 16, 60


def measure_machine_faults(home: Path, more_kernels: Sequence[Path] = ()) -> Iterator[Figure]:
    kernels = [*sorted(_TASKS.glob("wcc/levels/*.cu")), *more_kernels]
    starters = (x for x in sorted(_TASKS.glob("operators/starters/*.py")) if "_hip" not in x.name)
    evaluations: list[Evaluation] = [("wcc", str(each), *_BRIEF_WCC) for each in kernels]
    evaluations += [(x.stem.rpartition("_")[0], str(x), *_BRIEF_OPERATOR) for x in starters]

    with ExitStack() as rivals:  # First, so that the compilers run beside them too.
        for _ in range(_RIVALS):
            rival = rivals.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            rivals.callback(rival.kill)
        busy = _statuses([_start(home, each) for each in evaluations])
    usual = [_statuses([_start(home, each)])[0] for each in evaluations]
    yield _changed(f"beside {_RIVALS} busy processes", usual, busy)

    stopped = [_stopped_in_its_sandbox(_start(home, each)) for each in evaluations]
    time.sleep(_STOPPED_SECONDS)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.resume()
    yield _changed("when stopped for a minute", usual, _statuses(stopped))

    damaged = list(_with_each_file_damaged(home / "damaged", evaluations[0]))
    yield _changed("with a cache file cut short or deleted", usual[:1] * len(damaged), damaged)


def _start(home: Path, evaluation: Evaluation) -> "subprocess.Popen[bytes]":
    command = [KERNELFORGE, "eval", *evaluation, "--json"]
    return subprocess.Popen(
        command, env=environment_for(home), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def _statuses(started: Sequence["subprocess.Popen[bytes]"]) -> list[str]:
    verdicts = (json.loads(each.communicate()[0]) for each in started)
    return [x["status"] + f": {x['message']}" * (x["status"] == "not_evaluated") for x in verdicts]


def _stopped_in_its_sandbox(started: "subprocess.Popen[bytes]") -> "subprocess.Popen[bytes]":
    """The judge goes on, and sees only that the code under test makes no progress."""
    while started.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(started.pid).children(recursive=True)
            launchers = (x for x in family if any("launcher.py" in word for word in x.cmdline()))
            if confined := [x for each in launchers for x in each.children(recursive=True)]:
                for each in confined:
                    each.send_signal(signal.SIGSTOP)
                return started
        time.sleep(0.02)
    raise RuntimeError(f"{started.args!r} ended before it could be stopped")


def _with_each_file_damaged(home: Path, evaluation: Evaluation) -> Iterator[str]:
    _statuses([_start(home, evaluation)])
    for file in sorted(home.glob("cache/*/*")):
        for damage in (partial(os.truncate, length=file.stat().st_size // 2), os.unlink):
            damage(file)
            yield from _statuses([_start(home, evaluation)])


def _changed(when: str, usual: Sequence[str], found: Sequence[str]) -> Figure:
    changes = [f"{old} became {new}" for old, new in zip(usual, found, strict=True) if old != new]
    for each in changes:
        print(f"{when}, {each}", file=sys.stderr)
    return Figure(f"Verdicts that change {when}, of {len(found)}", len(changes), 1, "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for figure in measure_machine_faults(Path(folder), sorted(Path(sys.argv[1]).glob("*.cu"))):
            print(f"{figure.name}: {figure.value}", flush=True)
