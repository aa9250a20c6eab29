"""`jobs` and `report`: the commands that show a job, steer it, or take it elsewhere."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backend.catalog import task_named
from kernelforge._text import plain
from kernelforge.cli.flags import JobId, JsonFlag
from kernelforge.cli.output import (
    ExitCode,
    check_writable,
    print_json,
    print_table,
    write_whole,
    writing_whole,
)
from storage.records import Job, JobState

if TYPE_CHECKING:
    from backend.service.service import Service
    from storage.store import Store

app = typer.Typer(
    help="List, show, stop, resume, delete, export and import jobs.", invoke_without_command=True
)

_LISTED = 100
_STOP_WAIT_SECONDS = 5


@app.callback()
def default(context: typer.Context, as_json: JsonFlag = False) -> None:
    if context.invoked_subcommand is None:
        list_jobs(as_json=as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@app.command("list")
def list_jobs(
    search: Annotated[
        str, typer.Option(metavar="WORDS", help="Only the jobs that have these.")
    ] = "",
    every: Annotated[bool, typer.Option("--all", help="Not only the newest.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the newest 100 jobs."""
    from backend.runtime.summary import with_true_summary

    store = _open_store()
    found, _ = store.jobs.search(search, None if every else _LISTED)
    jobs = [with_true_summary(store, job) for job in found]
    if as_json:
        print_json([asdict(job) for job in jobs])
    elif jobs:
        rows = ((j.id, j.kind, j.task, j.state, f"{j.progress:.0%}", j.message) for j in jobs)
        print_table(("job", "kind", "task", "state", "progress", "message"), rows)
    else:
        print(
            "No job has those words." if search else "No jobs yet. Try: kernelforge optimize vliw"
        )


@app.command()
def show(job_id: JobId, as_json: JsonFlag = False) -> None:
    """Show a job with its settings, its best result and the end of its log."""
    from backend.runtime.summary import with_true_summary

    store = _open_store()
    job, lines = with_true_summary(store, store.jobs.get(job_id)), store.journal.lines(job_id)
    if as_json:
        best = store.results.best_of_job(job_id)
        details = {
            "best": best and store.results.verdict(best.candidate_id),
            "metrics": store.journal.latest_metrics(job_id),
            "log": [line.text for line in lines],
        }
        print_json(asdict(job) | details)
        return
    _print_job(job, as_json=False)
    print(", ".join(f"{name} {value}" for name, value in job.settings.items() if value is not None))
    for line in lines:
        print(time.strftime("%H:%M:%S", time.localtime(line.created_at)), plain(line.text))


@app.command()
def stop(job_id: JobId, as_json: JsonFlag = False) -> None:
    """Stop a job. It keeps what it recorded."""
    service = _open_service()
    service.stop(job_id)
    job = service.wait(job_id, _STOP_WAIT_SECONDS)
    _print_job(job, as_json=as_json)


@app.command()
def resume(job_id: JobId, as_json: JsonFlag = False) -> None:
    """Go on with a job: on a worker if one is alive, and otherwise right here."""
    from kernelforge.cli.foreground import run_in_foreground

    service = _open_service()
    if service.store.workers.live():
        job = service.resume(job_id)
    else:
        job = run_in_foreground(service, service.resume(job_id, here=True))
    _print_job(job, as_json=as_json)
    raise typer.Exit(ExitCode.NOT_EVALUATED if job.state is JobState.FAILED else ExitCode.SUCCESS)


def _open_store() -> "Store":
    from storage.store import Store

    return Store.from_environment()


def _open_service() -> "Service":
    from backend.service.service import Service

    return Service(_open_store())


def _print_job(job: Job, *, as_json: bool) -> None:
    if as_json:
        print_json(asdict(job))
    else:
        summary = f"Job {job.id} ({job.title}) is {job.state}: {plain(job.message)}"
        print(summary.removesuffix(": "))


def report(
    job_id: JobId,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: job-JOB.html.")] = None,
    with_code: Annotated[
        bool, typer.Option("--with-code", help="Include a vliw program or plan too.")
    ] = False,
) -> None:
    """Write a job's charts, its best verdict and how to reproduce it, as one HTML file."""
    from dashboard.report import report_of

    store, out = _open_store(), out or Path(f"job-{job_id}.html")
    job = store.jobs.get(job_id)
    check_writable(out)
    write_whole(out, report_of(store, job, with_code=with_code))
    print(f"Wrote {out}")


@app.command()
def export(
    job_id: JobId,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: job-JOB.forge.")
    ] = None,
    without_code: Annotated[
        bool, typer.Option("--without-code", help="Leave out code, plans, replies and artifacts.")
    ] = False,
) -> None:
    """Write a job with its candidates, metrics and telemetry to one file."""
    from backend.recordings.writing import SUFFIX, write_recording

    store, out = _open_store(), out or Path(f"job-{job_id}{SUFFIX}")
    job = store.jobs.get(job_id)
    check_writable(out)
    with writing_whole(out) as file:
        write_recording(store, job, file, with_code=not without_code)
    print(f"Wrote {out}")
    if (note := task_named(job.task).publishing_note) and not without_code:
        print(note)


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `jobs export` wrote.")],
    as_json: JsonFlag = False,
) -> None:
    """Take in an exported job, to replay it. Nothing is run."""
    from backend.recordings.reading import import_recording

    job = import_recording(_open_store(), file, file.name)
    if as_json:
        print_json({"job": job.id})
    else:
        print(f"Job {job.id} is {plain(job.message)}. The Replay page plays it.")
