"""`eval`: one candidate, or a folder of them against a folder of problems."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from backend.catalog import JOB_KINDS, TASKS
from backend.service.request import Request
from kernelforge.cli.flags import JsonFlag, with_options_of
from kernelforge.cli.output import (
    ExitCode,
    print_json,
    print_verdict,
)
from kernelforge.cli.work import TaskName, run_job
from storage.records import Job
from verification.core.errors import InputError
from verification.core.verdict import Verdict


@with_options_of([JOB_KINDS["evaluate"], *TASKS.values()], leave_out={"level"})
def evaluate(
    task: TaskName,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="vliw: a builder, program or plan. wcc: CUDA. A problem: its ModelNew. "
            "A folder of problems: a KernelBench run, or candidates with the same names.",
        ),
    ],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a folder: draw fast_p, as HTML.")
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For a folder: write KernelBench's eval_results.json."),
    ] = None,
    as_json: JsonFlag = False,
    **settings: str | None,
) -> None:
    """Judge one candidate."""
    if task not in TASKS and Path(task).is_dir() and file.is_dir():
        from kernelforge.cli.evaluate_folder import evaluate_folder

        outputs = {"plot": plot, "results": results}
        raise typer.Exit(evaluate_folder(Path(task), file, settings, **outputs, as_json=as_json))
    if plot or results:
        flag = "--plot" if plot else "--results"
        raise InputError(f"{flag} needs a folder of problems, and one of candidates")
    job, verdict = _judge(task, file, settings)
    if as_json:
        print_json(verdict.to_dict() | {"job": job.id})
    else:
        print_verdict(verdict)
    raise typer.Exit(ExitCode.of(verdict))


def _judge(task: str, file: Path, settings: Mapping[str, object]) -> tuple[Job, Verdict]:
    from backend.runtime.records import verdict_of_evaluation

    request = Request("evaluate", task, settings).with_file(file)
    store, job = run_job(request)
    ended = f"job {job.id} ended as {job.state}: {job.message}"
    return job, verdict_of_evaluation(store, job.id) or request.kit.task.not_evaluated(ended)
