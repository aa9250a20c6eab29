"""`loop`: the language-model loop on several problems, with its results as files."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backend.catalog import JOB_KINDS, PROPOSERS, TASKS, is_task_name, open_task, resolve_task
from backend.service.request import Request
from kernelforge.cli import fast_p
from kernelforge.cli.flags import JsonFlag, as_admin, with_options_of
from kernelforge.cli.output import ExitCode, print_json, print_table
from storage.records import Job, JobState
from verification.core.errors import InputError
from verification.tasks.operators.fast_p import Standing

if TYPE_CHECKING:
    from backend.service.service import Service


@with_options_of(
    [JOB_KINDS["optimize"], PROPOSERS["llm"], *TASKS.values()], leave_out={"proposer", "level"}
)
def loop(
    problem: Annotated[
        list[str], typer.Option(metavar="A[,B]", help="Tasks, problems or folders of them.")
    ],
    output: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the results go.")] = Path(
        "results"
    ),
    start: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Code to go on from.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on with the loop that last wrote to --output.")
    ] = False,
    as_json: JsonFlag = False,
    **settings: str | None,
) -> None:
    """Let a language model write, and mend, a kernel for each problem."""
    from backend.optimize.llm.history import failed_summary
    from backend.service.service import Service
    from backend.tasks.operators import suite
    from kernelforge.cli.foreground import run_in_foreground
    from kernelforge.cli.loop_folder import LoopFolder
    from storage.store import Store

    problems, faults = _problems(problem)
    if not problems or (start and len(problems) > 1):
        raise InputError(
            "--from needs exactly one problem" if start else "--problem names no problem"
        )
    if problems[1:]:
        suite.refuse_unknown_sizes([each for each in problems if each not in faults], settings)
    service = Service(Store.from_environment())
    folder = LoopFolder(output, service.store)
    resumed, plans = folder.earlier_jobs() if resume else {}, dict[str, Request]()

    def flags_for(name: str) -> dict[str, object]:
        return as_admin(suite.with_own_sizes(name, settings) if problems[1:] else settings)

    # All that can be refused is, before an earlier run's files go.
    for name in problems:
        if name not in faults and name not in resumed:
            plans[name] = _request_for(name, flags_for(name)).with_file(start)
            service.check(plans[name])
    for name, job in resumed.items():
        _refuse_changes(job, flags_for(name))
    folder.begin([name for name in problems if name in plans or name in resumed], resumed)

    results, codes = list[dict[str, Any]](), [ExitCode.SUCCESS]
    standings: list[Standing] = []
    for name in problems:
        if name in plans or name in resumed:
            job = (
                _reclaim(service, resumed[name]) if name in resumed else service.claim(plans[name])
            )
            folder.note(name, job)
            if job.state is JobState.RUNNING:
                job = run_in_foreground(service, job, log_to_stdout=not as_json)
            results.append(folder.write_problem(name, job))
            codes.append(_exit_code(job, results[-1]))
        else:
            results.append(failed_summary(name, faults[name]))
            print(f"kernelforge: {faults[name]}", file=sys.stderr)
            codes.append(ExitCode.BAD_INPUT)
        standings.append(_standing(results[-1], codes[-1]))
        unjudged = sum(not each.is_evaluated for each in standings)
        summary = folder.write_summary(results, fast_p.fast_p_of(standings), unjudged)
        if codes[-1] is ExitCode.CTRL_C:
            print("To go on, run the same command with --resume.", file=sys.stderr)
            break
    print_json(summary) if as_json else _print_results(results, output)
    if any(
        Path(each).is_dir() for each in ",".join(problem).split(",") if each and each not in TASKS
    ):
        fast_p.plot_fast_p(standings, output / "fast_p.html")
        if not as_json:
            fast_p.print_fast_p(standings)
    raise typer.Exit(max(codes))


def _problems(given: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The problems, with folders expanded; and what is wrong with those that cannot be run."""
    from backend.tasks.operators.suite import problems_in

    names, faults = list[str](), {}
    for name in filter(None, map(str.strip, ",".join(given).split(","))):
        is_folder = not is_task_name(name) and Path(name).is_dir()
        names += map(str, problems_in(Path(name))) if is_folder else [name]
    for name in names:
        try:
            open_task(name, {})
        except InputError as error:
            faults[name] = str(error).replace("no task", "no problem")
    return list(dict.fromkeys(names)), faults


def _standing(result: Mapping[str, Any], code: ExitCode) -> Standing:
    correct = result["status"] != "failed"
    return Standing(correct, result["best_speedup"], correct or code is ExitCode.CANDIDATE_FAILED)


def _request_for(problem: str, flags: Mapping[str, object]) -> Request:
    """A flag of one task means nothing to another."""
    own = {option.name for option in TASKS[resolve_task(problem, {})[0]].options}
    foreign = {option.name for entry in TASKS.values() for option in entry.options} - own
    kept = {name: value for name, value in flags.items() if name not in foreign}
    return Request("optimize", problem, kept | {"proposer": "llm"})


def _refuse_changes(job: Job, flags: Mapping[str, object]) -> None:
    given = {name: x for name, x in flags.items() if x is not None and name in job.settings}
    wanted = Request(job.kind, job.task, {**job.settings, **given})
    for option in wanted.options:
        name, has_own_copy = option.name, option.is_file
        if name in given and wanted.settings[name] != job.settings[name] and not has_own_copy:
            flag = "--" + name.replace("_", "-")
            raise InputError(f"--resume keeps job {job.id}'s {flag}; to change it, start afresh")


def _reclaim(service: "Service", job: Job) -> Job:
    """A job that was killed looks alive until its heartbeat is missed."""
    if job.state.active:
        print(f"Waiting for job {job.id} to end, or to fall silent.", file=sys.stderr)
    job = service.wait(job.id)
    return service.resume(job.id, here=True) if job.state.resumable else job


def _exit_code(job: Job, result: Mapping[str, Any]) -> ExitCode:
    if job.state is not JobState.FINISHED:
        return ExitCode.NOT_EVALUATED if job.state is JobState.FAILED else ExitCode.CTRL_C
    return ExitCode.CANDIDATE_FAILED if result["status"] == "failed" else ExitCode.SUCCESS


def _print_results(results: Sequence[Mapping[str, Any]], output: Path) -> None:
    def row(result: Mapping[str, Any]) -> tuple[object, ...]:
        speedup = result["best_speedup"]
        shown = f"{speedup:,.2f}×" if speedup else "untimed" if result["best_code"] else ""
        return (
            result["problem"],
            result["status"],
            shown,
            len(result["attempts"]),
            result["error"] or "",
        )

    print()
    print_table(("problem", "status", "speedup", "attempts", "note"), map(row, results))
    counts = Counter(result["status"] for result in results)
    totals = ", ".join(f"{status} {counts[status]}" for status in ("success", "partial", "failed"))
    print(f"{totals}; written to {output}")
