"""`loop`: the language-model loop on several problems, with its results as files."""

import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backend.catalog import JOB_KINDS, PROPOSERS, TASKS, job_settings, open_task, resolve_task
from backend.optimize.llm.options import ADMIN_URL
from kernelforge.cli import suite
from kernelforge.cli.flags import JsonFlag, as_operators, with_options_of
from kernelforge.cli.output import ExitCode, print_json, print_table
from storage.records import Job, JobState
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.core.options import Setting, options_of
from verification.tasks.operators.fast_p import Standing
from verification.tasks.operators.options import SHIPPED

if TYPE_CHECKING:
    from storage.store import Store

_Plan = tuple[dict[str, Setting], Candidate | None]


@with_options_of(
    [JOB_KINDS["optimize"], PROPOSERS["llm"], *TASKS.values()],
    leave_out={"proposer", "level", ADMIN_URL},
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
    from backend.optimize.llm.report import failed_summary
    from backend.service.submission import submit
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
    store = Store.from_environment()
    folder = LoopFolder(output, store)
    resumed = folder.earlier_jobs() if resume else {}
    # All that can be refused is, before an earlier run's files go.
    plans = {
        name: _plan(
            store, name, suite.with_own_sizes(name, settings) if problems[1:] else settings, start
        )
        for name in problems
        if name not in faults and name not in resumed
    }
    for name, job in resumed.items():
        _refuse_changes(job, suite.with_own_sizes(name, settings) if problems[1:] else settings)
    folder.begin([name for name in problems if name in plans or name in resumed], resumed)

    results, codes = list[dict[str, Any]](), [ExitCode.SUCCESS]
    for name in problems:
        if name in plans or name in resumed:
            job = (
                _reclaim(store, resumed[name])
                if name in resumed
                else submit(
                    store, "optimize", resolve_task(name, {})[0], *plans[name], run_here=True
                )
            )
            folder.note(name, job)
            if job.state is JobState.RUNNING:
                job = run_in_foreground(store, job, log_to_stdout=not as_json)
            results.append(folder.write_problem(name, job))
            codes.append(_exit_code(job, results[-1]))
        else:
            results.append(failed_summary(name, faults[name]))
            print(f"kernelforge: {faults[name]}", file=sys.stderr)
            codes.append(ExitCode.BAD_INPUT)
        summary = folder.write_summary(results, suite.fast_p_of(_standings(results)))
        if codes[-1] is ExitCode.CTRL_C:
            print("To go on, run the same command with --resume.", file=sys.stderr)
            break
    print_json(summary) if as_json else _print_results(results, output)
    if any(
        Path(each).is_dir() for each in ",".join(problem).split(",") if each and each not in TASKS
    ):
        suite.plot_fast_p(_standings(results), output / "fast_p.html")
        if not as_json:
            suite.print_fast_p(_standings(results))
    raise typer.Exit(max(codes))


def _problems(given: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """With folders opened; and what is wrong with those that cannot be run."""
    names, faults = list[str](), {}
    for name in filter(None, map(str.strip, ",".join(given).split(","))):
        is_folder = name not in (*TASKS, *SHIPPED) and Path(name).is_dir()
        names += map(str, suite.problems_in(Path(name))) if is_folder else [name]
    for name in names:
        try:
            open_task(name, {})
        except InputError as error:
            faults[name] = str(error).replace("no task", "no problem")
    return list(dict.fromkeys(names)), faults


def _standings(results: Sequence[Mapping[str, Any]]) -> list[Standing]:
    return [Standing(each["status"] != "failed", each["best_speedup"]) for each in results]


def _plan(store: "Store", task: str, settings: Mapping[str, object], start: Path | None) -> _Plan:
    """A flag of one task means nothing to another."""
    from backend.runtime.placement import look_ahead
    from backend.service.submission import prepare

    def names_of(*tasks: str) -> set[str]:
        return {
            each.name
            for name in tasks
            for model in TASKS[name].options
            for each in options_of(model)
        }

    foreign = names_of(*TASKS) - names_of(resolve_task(task, {})[0])
    own = {name: value for name, value in as_operators(settings).items() if name not in foreign}
    own["proposer"] = "llm"
    given = open_task(task, job_settings("optimize", task, own)).read(start) if start else None
    return prepare(store, "optimize", task, look_ahead("optimize", task, own), given), given


def _refuse_changes(job: Job, settings: Mapping[str, object]) -> None:
    given = {
        name: value
        for name, value in as_operators(settings).items()
        if value is not None and name in job.settings
    }
    wanted = job_settings(job.kind, job.task, {**job.settings, **given})
    for name in given:
        is_file = name in ("prompt", "graph", "replay")  # The job has its own copy.
        if wanted[name] != job.settings[name] and not is_file:
            flag = "--" + name.replace("_", "-")
            raise InputError(f"--resume keeps job {job.id}'s {flag}; to change it, start afresh")


def _reclaim(store: "Store", job: Job) -> Job:
    """A job that was killed looks alive until its heartbeat is missed."""
    from backend.service.submission import this_process

    if job.state.active:
        print(f"Waiting for job {job.id} to end, or to fall silent.", file=sys.stderr)
    while (job := store.jobs.get(job.id)).state.active:
        time.sleep(0.2)
    return store.jobs.resume(job.id, runner=this_process()) if job.state.resumable else job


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
