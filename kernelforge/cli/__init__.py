"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import atexit
import gc
import io
import sys

import typer

from kernelforge.cli import (
    check,
    cleanup,
    doctor,
    evaluate,
    explore,
    inspect,
    jobs,
    loop,
    machines,
    mcp,
    recheck,
    serve,
    training,
    work,
)
from kernelforge.cli.output import ExitCode
from storage.errors import StoreError
from verification.core.errors import InputError

app = typer.Typer(
    help="Edit a compute kernel, make it faster, and trust the verdict. With no command: up.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("up")(serve.up)
app.command("worker")(serve.worker)
app.command("eval")(evaluate.evaluate)
app.command("check", cls=check.CheckCommand)(check.check)
app.command("optimize")(work.optimize)
app.command("loop")(loop.loop)
app.command("mcp")(mcp.mcp)
app.command("dataset")(training.dataset)
app.command("train")(training.train)
app.command("tune")(training.tune)
app.command("explore")(explore.explore)
app.command("inspect")(inspect.inspect)
app.command("baselines")(work.baselines)
app.command("serve-env")(machines.serve_env)
app.command("copy-store")(machines.copy_store)
app.command("report")(jobs.report)
app.command("recheck")(recheck.recheck)
app.command("doctor")(doctor.doctor)
app.command("gc")(cleanup.gc)
jobs.app.command("delete")(cleanup.delete)
app.add_typer(jobs.app, name="jobs")


def main() -> None:
    gc.set_threshold(50_000)  # Or collecting takes a tenth of the time of a short command.
    atexit.register(gc.freeze)  # And the last collection a fifth.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal has a × or a µ.
        sys.stdout.reconfigure(errors="replace")
    arguments = training.with_warm_start_value(sys.argv[1:])
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments.insert(0, "up")
    try:
        sys.exit(app(arguments, prog_name="kernelforge", standalone_mode=False))
    except (InputError, StoreError, typer.TyperException) as error:
        message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        print(f"kernelforge: {' '.join(message.split())}", file=sys.stderr)
        sys.exit(ExitCode.BAD_INPUT)
    except typer.Abort:
        sys.exit(ExitCode.CTRL_C)
