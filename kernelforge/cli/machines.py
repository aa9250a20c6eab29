"""`serve-env` and `copy-store`: the commands that open the product to other machines."""

import sys
from typing import Annotated

import typer

from backend.catalog import JOB_KINDS, TASKS
from backend.service.request import Request
from kernelforge._text import plain
from kernelforge.cli.flags import with_options_of
from kernelforge.cli.output import ExitCode
from kernelforge.cli.work import TaskName, run_job
from storage.records import JobState
from verification.core.errors import InputError


@with_options_of([JOB_KINDS["serve_env"], *TASKS.values()], leave_out={"level", "replay"})
def serve_env(task: TaskName, **settings: str | None) -> None:
    """Serve a task as an OpenEnv environment, until Ctrl-C."""
    _, job = run_job(Request("serve_env", task, settings))
    print(f"Job {job.id} {job.state}: {plain(job.message)}", file=sys.stderr)
    raise typer.Exit(ExitCode.NOT_EVALUATED if job.state is JobState.FAILED else ExitCode.SUCCESS)


def copy_store(
    database: Annotated[
        str | None,
        typer.Argument(metavar="[URL]", help="An empty database. Default: KERNELFORGE_DB."),
    ] = None,
    artifacts: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where its files go. Default: KERNELFORGE_ARTIFACTS."),
    ] = None,
) -> None:
    """Copy the SQLite store into PostgreSQL, whole."""
    from storage import location
    from storage.store import Store
    from storage.transfer import copying

    home, configured = location.home(), location.database_url()
    database = database or configured
    if not database or not database.startswith("postgres"):
        raise InputError("name the database to copy into, as postgresql://user@host/name")
    is_elsewhere = configured is not None and configured.startswith("sqlite")
    if not (is_elsewhere or (home / location.SQLITE_FILE).exists()):
        raise InputError(f"there is no store to copy in {home}; set KERNELFORGE_HOME")
    source = Store(home, configured if is_elsewhere else None)
    target = Store(home, database, artifacts or location.artifacts_url())
    counts = copying.copy_store(source, target, lambda line: print(line, file=sys.stderr))
    print(
        f"Copied {counts['jobs']:,} jobs and {counts['verdicts']:,} verdicts to {target.database}"
    )
    print(f"Its files are in {target.shared or home}. The SQLite store is as it was.")
