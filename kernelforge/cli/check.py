"""`check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer.core import TyperCommand

from backend.catalog import JOB_KINDS
from kernelforge._text import plain
from kernelforge.cli import ci
from kernelforge.cli.estimate import describe_estimate
from kernelforge.cli.flags import JsonFlag, with_options_of
from kernelforge.cli.output import print_json

if TYPE_CHECKING:
    from verification.check.result import CheckResult

_ARGUMENTS = "program_arguments"


class CheckCommand(TyperCommand):
    """What follows `--` belongs to the program."""

    def parse_args(self, ctx: typer.Context, args: list[str]) -> list[str]:  # type: ignore[override]
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_ARGUMENTS] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@with_options_of([JOB_KINDS["check"]])
def check(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE",
            help="The .cu and .cpp files of a program with a main. Its arguments follow a --.",
        ),
    ],
    include: Annotated[
        list[Path] | None, typer.Option("-I", metavar="DIR", help="Look for headers there too.")
    ] = None,
    define: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME=VALUE", help="Define a macro.")
    ] = None,
    sarif: ci.SarifFlag = None,
    junit: ci.JunitFlag = None,
    baseline: ci.BaselineFlag = None,
    max_slowdown: ci.SlowdownFlag = ci.DEFAULT_SLOWDOWN,
    as_json: JsonFlag = False,
    **settings: str | None,
) -> None:
    """Find races and memory faults in a CUDA program, with no GPU."""
    from backend.check.job import request_for, result_of
    from kernelforge.ci.case import Case
    from kernelforge.cli.work import run_job
    from storage.store import Store
    from verification.check.program import read_program

    reports = ci.CiReports(sarif, junit, baseline, max_slowdown)
    settings |= {"profile": "true"} if baseline else {}
    program = read_program(files, include or (), define or (), context.meta[_ARGUMENTS])
    store = Store.from_environment()
    _, job = run_job(request_for(store, program, settings), store)
    result = result_of(store, job)
    print_json(result.to_dict() | {"job": job.id}) if as_json else _print(result)
    raise typer.Exit(reports.conclude([Case.of_check(program, result)]))


def _print(result: "CheckResult") -> None:
    parts = [result.output.expandtabs().rstrip("\n"), *map(result.describe, result.findings)]
    parts.append(describe_estimate(result.estimate) if result.estimate else "")
    notes = [*result.notes, *[f"It exited with code {result.exit_code}"] * bool(result.exit_code)]
    last = [f"{result.status}: {result.message}", *(f"  {each}" for each in notes)]
    print(plain("\n\n".join([*filter(None, parts), "\n".join(last)])))
