"""`doctor`."""

from dataclasses import asdict

import typer

from kernelforge.cli.flags import JsonFlag
from kernelforge.cli.output import ExitCode, print_json, print_table


def doctor(as_json: JsonFlag = False) -> None:
    """Say what is missing, and how to get it. Check the store, and try each GPU."""
    from backend.doctor import check_store, examine, run_controls

    findings = [*examine(), *check_store(), *run_controls()]
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        rows = ((each.name, each.state, f"{each.detail}\n{each.fix}".strip()) for each in findings)
        print_table(("part", "state", "detail"), rows)
    broken = any(finding.state == "broken" for finding in findings)
    raise typer.Exit(ExitCode.NOT_EVALUATED if broken else ExitCode.SUCCESS)
