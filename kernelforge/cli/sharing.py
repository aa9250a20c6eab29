"""`report`, `jobs export` and `jobs import`: the commands that take a job elsewhere."""

from pathlib import Path
from typing import Annotated

import typer

from backend.catalog import task_named
from kernelforge.cli.files import check_writable, write_whole, writing_whole
from kernelforge.cli.flags import JobId, JsonFlag
from kernelforge.cli.output import plain, print_json


def report(
    job_id: JobId,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: job-JOB.html.")] = None,
    with_code: Annotated[
        bool, typer.Option("--with-code", help="Include a vliw program or plan too.")
    ] = False,
) -> None:
    """Write a job's charts, its best verdict and how to reproduce it, as one HTML file."""
    from dashboard.report import report_of
    from storage.store import Store

    store, out = Store.from_environment(), out or Path(f"job-{job_id}.html")
    job = store.jobs.get(job_id)
    check_writable(out)
    write_whole(out, report_of(store, job, with_code=with_code))
    print(f"Wrote {out}")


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
    from storage.store import Store

    store, out = Store.from_environment(), out or Path(f"job-{job_id}{SUFFIX}")
    job = store.jobs.get(job_id)
    check_writable(out)
    with writing_whole(out) as file:
        write_recording(store, job, file, with_code=not without_code)
    print(f"Wrote {out}")
    if (note := task_named(job.task).publishing_note) and not without_code:
        print(note)


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `jobs export` wrote.")],
    as_json: JsonFlag = False,
) -> None:
    """Take in an exported job, to replay it. Nothing is run."""
    from backend.recordings.reading import import_recording
    from storage.store import Store

    job = import_recording(Store.from_environment(), file, file.name)
    if as_json:
        print_json({"job": job.id})
    else:
        print(f"Job {job.id} is {plain(job.message)}. The Replay page plays it.")
