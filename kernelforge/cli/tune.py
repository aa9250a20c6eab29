"""`tune`."""

import sys
from collections.abc import Mapping
from typing import Any

import typer

from backend.catalog import JOB_KINDS
from backend.service.request import Request
from kernelforge.cli.flags import JsonFlag, as_admin, with_options_of
from kernelforge.cli.output import ExitCode, plain, print_json, print_table
from kernelforge.cli.work import run_job
from storage.records import JobState

_LISTED_SUFFIXES = (".gguf", ".q4nx", ".safetensors")
_LONGEST_ANSWER = 400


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
