"""`eval`: one candidate, or a folder of them against a folder of problems."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from backend.catalog import JOB_KINDS, TASKS
from backend.service.request import Request
from kernelforge.cli import fast_p
from kernelforge.cli.flags import JsonFlag, with_options_of
from kernelforge.cli.output import (
    ExitCode,
    check_writable,
    plain,
    print_json,
    print_table,
    print_verdict,
)
from kernelforge.cli.work import TaskName, run_job
from storage.records import Job, JobState
from verification.core.errors import InputError
from verification.core.verdict import Verdict
from verification.tasks.operators.fast_p import Standing


@with_options_of([JOB_KINDS["evaluate"], *TASKS.values()], leave_out={"level"})
def evaluate(
    task: TaskName,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="vliw: a builder, program or plan. wcc: CUDA. A problem: its ModelNew. "
            "A folder of problems: a folder of candidates with the same names.",
        ),
    ],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a folder: draw fast_p, as HTML.")
    ] = None,
    as_json: JsonFlag = False,
    **settings: str | None,
) -> None:
    """Judge one candidate."""
    if task not in TASKS and Path(task).is_dir() and file.is_dir():
        raise typer.Exit(_evaluate_folder(Path(task), file, plot, settings, as_json=as_json))
    if plot:
        raise InputError("--plot needs a folder of problems, and one of candidates")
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


def _evaluate_folder(
    problems: Path,
    candidates: Path,
    plot: Path | None,
    settings: Mapping[str, object],
    *,
    as_json: bool,
) -> ExitCode:
    """A problem with no candidate, or none that could be judged, still counts among all."""
    from backend.tasks.operators import suite

    files = suite.problems_in(problems)
    Request("evaluate", str(files[0]), settings)  # Bad flags are refused once, and at once.
    suite.refuse_unknown_sizes([*map(str, files)], settings)
    if plot:
        check_writable(plot, "--plot")
    results, codes = list[dict[str, Any]](), [ExitCode.SUCCESS]
    for problem in files:
        result: dict[str, Any] = {
            "problem": problem.stem,
            "status": "missing",
            "message": "it has no candidate",
        }
        code, file = ExitCode.CANDIDATE_FAILED, candidates / problem.name
        try:
            if file.exists():
                job, verdict = _judge(
                    str(problem), file, suite.with_own_sizes(str(problem), settings)
                )
                if job.state in (JobState.STOPPED, JobState.INTERRUPTED):
                    return ExitCode.CTRL_C
                result, code = result | verdict.to_dict() | {"job": job.id}, ExitCode.of(verdict)
        except InputError as error:
            result |= {"status": "unreadable", "message": str(error)}
            code = ExitCode.BAD_INPUT
        print(f"{problem.stem}: {result['status']}", file=sys.stderr)
        results.append(result)
        codes.append(code)

    standings = [
        Standing(x["status"] == "correct", x.get("metrics", {}).get("speedup")) for x in results
    ]
    if as_json:
        print_json({"results": results, "fast_p": fast_p.fast_p_of(standings)})
    else:
        rows = ((x["problem"], x["status"], plain(x["message"])[:120]) for x in results)
        print_table(("problem", "status", "message"), rows)
        fast_p.print_fast_p(standings)
    if plot:
        fast_p.plot_fast_p(standings, plot)
    return max(codes)
