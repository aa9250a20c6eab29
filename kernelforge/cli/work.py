"""The commands that do work. They need no dashboard or worker."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backend.catalog import GPU_TASKS, JOB_KINDS, PROPOSERS, TASK_NAMES, TASKS
from backend.service.request import Request
from kernelforge._text import plain
from kernelforge.cli.flags import JsonFlag, as_admin, with_options_of
from kernelforge.cli.output import (
    ExitCode,
    check_writable,
    print_baselines,
    print_json,
    print_verdict,
    write_whole,
)
from storage.records import Job, JobState
from verification.core.errors import InputError

if TYPE_CHECKING:
    from backend.tasks.kit import Exporter, TaskKit
    from storage.store import Store

_NO_PART_OF_TIMING = "epsilon delta level replay arch inputs verify_seconds rtol atol"
_NO_PART_OF_TIMING += " autotune_seconds language estimate_for"

TaskName = Annotated[str, typer.Argument(metavar="TASK", help=f"{TASK_NAMES}.")]


@with_options_of([JOB_KINDS["optimize"], *PROPOSERS.values(), *TASKS.values()])
def optimize(
    task: TaskName,
    start: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="A candidate to improve, or to beat."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the best: .json or .py; for wcc, .cu or .ptx."),
    ] = None,
    as_json: JsonFlag = False,
    **settings: str | None,
) -> None:
    """Search for a faster kernel."""
    from backend.runtime.records import verdict_of

    request = Request("optimize", task, as_admin(settings))
    export = _exporter_for(request.kit, out) if out else None  # Refused before the search.
    store, job = run_job(request.with_file(start))
    best = store.results.best_of_job(job.id)
    verdict = best and verdict_of(store, best.candidate_id)

    if as_json:
        summary = {"job": job.id, "state": job.state, "candidate": best and best.candidate_id}
        print_json(summary | {"best": verdict and verdict.to_dict()})
    else:
        print(f"Job {job.id} {job.state} after {job.elapsed_seconds:.0f} s: {plain(job.message)}")
        if verdict:
            print_verdict(verdict)
    if best and out and export:
        write_whole(out, export(partial(store.artifacts.read, best.candidate_id)))
        print(f"Wrote {out}", file=sys.stderr)
    if job.state is JobState.FAILED or not (best or job.state is JobState.FINISHED):
        raise typer.Exit(ExitCode.NOT_EVALUATED)
    raise typer.Exit(ExitCode.SUCCESS if best else ExitCode.CANDIDATE_FAILED)


@with_options_of([JOB_KINDS["baselines"], *GPU_TASKS.values()], _NO_PART_OF_TIMING.split())
def baselines(task: TaskName = "wcc", as_json: JsonFlag = False, **settings: str | None) -> None:
    """Time what candidates are up against: for wcc, or for a problem."""
    from backend.runtime.records import baselines_of

    store, job = run_job(Request("baselines", task, settings))
    if job.state is not JobState.FINISHED:
        print(f"Job {job.id} {job.state}: {job.message}", file=sys.stderr)
        raise typer.Exit(ExitCode.NOT_EVALUATED)
    report = baselines_of(store, job.id)
    if as_json:
        print_json(report | {"job": job.id})
    else:
        print_baselines(report)


def run_job(request: Request, store: "Store | None" = None) -> tuple["Store", Job]:
    from backend.service.service import Service
    from kernelforge.cli.foreground import run_in_foreground
    from storage.store import Store
    from verification.sandbox import confinement

    if request.candidate and not confinement().active:
        print(confinement().detail, file=sys.stderr)
    service = Service(store or Store.from_environment())
    job = service.claim(request)
    if read := request.task and request.kit.read_inputs():
        print(plain(read), file=sys.stderr)
    return service.store, run_in_foreground(service, job)


def _exporter_for(kit: "TaskKit", out: Path) -> "Exporter":
    exporters = {Path(name).suffix: exporter for name, exporter in kit.exporters.items()}
    if out.suffix.lower() not in exporters:
        raise InputError(f"--out must end in {' or '.join(exporters)}, and {out} does not")
    check_writable(out)
    return exporters[out.suffix.lower()]
