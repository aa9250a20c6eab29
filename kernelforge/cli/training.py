"""`dataset`, `train` and `tune`."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backend.catalog import JOB_KINDS, TASKS, is_task_name
from backend.service.request import Request
from kernelforge._text import plain
from kernelforge.cli.flags import JsonFlag, as_admin, with_options_of
from kernelforge.cli.output import ExitCode, check_writable, print_json, print_table, write_whole
from kernelforge.cli.work import TaskName, run_job
from storage.records import Job, JobState, Stage

_LISTED_SUFFIXES = (".gguf", ".q4nx", ".safetensors")
_LONGEST_ANSWER = 400


if TYPE_CHECKING:
    from storage.store import Store

WARM_START = "--warm-start"


@with_options_of([JOB_KINDS["dataset"], *TASKS.values()], leave_out={"replay"})
def dataset(
    task: TaskName,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: TASK.jsonl.")] = None,
    **settings: str | None,
) -> None:
    """Write verified examples as chat-format JSONL."""
    from backend.runtime.records import DATASET_ARTIFACT

    out = out or Path(f"{Path(task).stem}.jsonl")
    check_writable(out)
    store, job = run_job(Request("dataset", task, settings))
    if job.state is not JobState.FINISHED:
        print(f"Job {job.id} {job.state}: {plain(job.message)}", file=sys.stderr)
        raise typer.Exit(ExitCode.NOT_EVALUATED)
    write_whole(out, store.artifacts.read_of_job(job.id, DATASET_ARTIFACT))
    print(f"Wrote {job.message} to {out}")


@with_options_of(
    [JOB_KINDS["train"], *TASKS.values()], leave_out={"warm_start", "data", "level", "replay"}
)
def train(
    task: TaskName,
    warm: Annotated[
        str | None,
        typer.Option(
            WARM_START,
            metavar="[FILE|off]",
            help="Train on a data set first. Default for plans: random ones.",
        ),
    ] = None,
    as_json: JsonFlag = False,
    **settings: str | None,
) -> None:
    """Train a model on the task's verified rewards. Run it again for the next chunk."""
    is_file = warm not in (None, "on", "off", "auto")
    settings["data" if is_file else "warm_start"] = warm
    store, job = run_job(Request("train", task, as_admin(settings)))
    if as_json:
        print_json(_summary(store, job))
    else:
        print(f"Job {job.id} {job.state} after {job.elapsed_seconds:.0f} s: {plain(job.message)}")
    codes = {JobState.FINISHED: ExitCode.SUCCESS, JobState.FAILED: ExitCode.NOT_EVALUATED}
    raise typer.Exit(codes.get(job.state, ExitCode.CTRL_C))


def with_warm_start_value(arguments: list[str]) -> list[str]:
    """Typer has no flag whose value may be left out."""
    if WARM_START in arguments:
        after = arguments.index(WARM_START) + 1
        if (
            after == len(arguments)
            or arguments[after].startswith("--")
            or is_task_name(arguments[after])
        ):
            return [*arguments[:after], "on", *arguments[after:]]
    return arguments


def _summary(store: "Store", job: Job) -> dict[str, Any]:
    from backend.training.checkpoints import RunFolder
    from backend.training.summary import assessments, of_stage

    summary: dict[str, Any] = {"job": job.id, "state": job.state, "message": job.message}
    summary |= dict.fromkeys(("run", "step", "adapter", "card", "assessments", "final"))
    for run in store.runs.newest(1, job_id=job.id):
        steps, folder = store.runs.steps(run.id), RunFolder(store.home / "runs" / run.name)
        summary |= {"run": run.name, "card": run.card, "assessments": assessments(steps)}
        if saved := folder.manifest:
            summary |= {"step": saved.step, "adapter": str(folder.latest)}
        for step in (each for each in of_stage(steps, Stage.FINAL) if each.job_id == job.id):
            (final,) = store.runs.completions(run.id, step.stage, step.number)
            verdict = final["candidate"] and store.results.verdict(final["candidate"])
            summary["final"] = {
                "text": final["text"],
                "reward": final["reward"],
                "verdict": verdict,
            }
    return summary


@with_options_of([JOB_KINDS["tune"]])
def tune(as_json: JsonFlag = False, **settings: str | None) -> None:
    """Tune a model on a data set, and export it as a checked GGUF and Q4NX."""
    from backend.training.finetune.report import report_of

    store, job = run_job(Request("tune", "", as_admin(settings)))
    report = report_of(store, job.id) or {}
    if as_json:
        print_json(report | {"job": job.id, "state": job.state, "message": job.message})
    if job.state is not JobState.FINISHED:
        print(f"Job {job.id} {job.state}: {plain(job.message)}", file=sys.stderr)
        print("The same command goes on from the last finished stage.", file=sys.stderr)
        raise typer.Exit(
            ExitCode.NOT_EVALUATED if job.state is JobState.FAILED else ExitCode.CTRL_C
        )
    if not as_json:
        _print(report)


def _print(report: Mapping[str, Any]) -> None:
    from backend.training.finetune.folder import REPORT
    from backend.training.finetune.report import SIDES, serving_commands

    for probe in report["probes"]:
        print(f"\n{plain(probe['question'][-300:])}")
        for side, title in SIDES.items():
            answer = probe[side]
            judged = f" ({answer['status']})" if "status" in answer else ""
            print(f"  {title}{judged}: {plain(' '.join(answer['text'].split()))[:_LONGEST_ANSWER]}")
    print()
    files = {name: x for name, x in report["outputs"].items() if name.endswith(_LISTED_SUFFIXES)}
    print_table(
        ("File", "MB", "SHA-256"),
        ((name, f"{each['bytes'] / 1e6:,.0f}", each["sha256"]) for name, each in files.items()),
    )
    if report["q4nx"]:
        print(report["q4nx"]["note"])
    print(f"These and {REPORT} are in {report['folder']}. To use it:")
    print(*(f"  {each}" for each in serving_commands(report)), sep="\n")
