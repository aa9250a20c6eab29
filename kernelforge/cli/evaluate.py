"""`eval`: one candidate, a folder of entries, or a folder of solutions to a folder of problems."""

from pathlib import Path
from typing import Annotated

import typer

from backend.catalog import JOB_KINDS, TASKS
from backend.service.request import Request
from kernelforge.cli import ci
from kernelforge.cli.flags import JsonFlag, with_options_of
from kernelforge.cli.output import (
    print_json,
    print_verdict,
)
from kernelforge.cli.work import TaskName, run_job
from verification.core.errors import InputError


@with_options_of([JOB_KINDS["evaluate"], *TASKS.values()], leave_out={"level"})
def evaluate(
    task: TaskName,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="vliw: a builder, program or plan. wcc: CUDA. A problem: its ModelNew. "
            "A folder: entries, named by their files. "
            "For a folder of problems: a KernelBench run, or candidates with the same names.",
        ),
    ],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a folder: draw fast_p, as HTML.")
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For a folder: write KernelBench's eval_results.json."),
    ] = None,
    sarif: ci.SarifFlag = None,
    junit: ci.JunitFlag = None,
    baseline: ci.BaselineFlag = None,
    max_slowdown: ci.SlowdownFlag = ci.DEFAULT_SLOWDOWN,
    as_json: JsonFlag = False,
    **settings: str | None,
) -> None:
    """Judge one candidate, or a folder of them."""
    from backend.runtime.records import verdict_of_evaluation
    from kernelforge.ci.case import Case

    reports = ci.CiReports(sarif, junit, baseline, max_slowdown)
    if task not in TASKS and Path(task).is_dir() and file.is_dir():
        from kernelforge.cli.evaluate_folder import evaluate_folder

        outputs = {"plot": plot, "results": results}
        cases = evaluate_folder(Path(task), file, settings, **outputs, as_json=as_json)
        raise typer.Exit(reports.conclude(cases))
    if plot or results:
        flag = "--plot" if plot else "--results"
        raise InputError(f"{flag} needs a folder of problems, and one of candidates")
    if file.is_dir():
        from kernelforge.cli.evaluate_entries import evaluate_entries

        raise typer.Exit(reports.conclude(evaluate_entries(task, file, settings, as_json=as_json)))
    store, job = run_job(request := Request("evaluate", task, settings).with_file(file))
    ended = f"job {job.id} ended as {job.state}: {job.message}"
    verdict = verdict_of_evaluation(store, job.id) or request.kit.task.not_evaluated(ended)
    print_json(verdict.to_dict() | {"job": job.id}) if as_json else print_verdict(verdict)
    raise typer.Exit(reports.conclude([Case.of_verdict(str(file), file, verdict, request.files)]))
