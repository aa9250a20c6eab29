"""`inspect`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from kernelforge.cli.flags import JsonFlag
from kernelforge.cli.output import print_json, print_table, write_whole
from verification.core.errors import InputError


def inspect(
    candidate: Annotated[int, typer.Argument(metavar="CANDIDATE", help="Its number.")],
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a trace that Perfetto opens.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Say where a stored vliw candidate's cycles go."""
    from backend.tasks.vliw.findings import bounds, findings
    from backend.tasks.vliw.inspection import InspectedRun
    from storage.store import Store

    store = Store.from_environment()
    if store.results.candidate(candidate) is None:
        raise InputError(f"there is no candidate {candidate}")
    try:
        run = InspectedRun(partial(store.artifacts.read, candidate))
    except InputError as error:
        raise InputError(
            f"{error}. A vliw program gets one when it runs to its end; for an older "
            f"candidate, use: kernelforge recheck --candidate {candidate}"
        ) from None
    least, found = dict(bounds(run.metrics)), list(findings(run.metrics))
    if trace:
        write_whole(trace, run.perfetto_trace())
    if as_json:
        print_json(run.metrics | {"bounds": least, "findings": found})
    else:
        rows = {"achieved": run.inspection.cycles, **least}
        print_table(("", "cycles"), ((name, f"{cycles:,}") for name, cycles in rows.items()))
        print(*found, sep="\n")
