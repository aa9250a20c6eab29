"""`explore`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backend.catalog import GPU_TASKS, JOB_KINDS
from backend.service.request import Request
from kernelforge._text import plain
from kernelforge.cli.flags import JsonFlag, with_options_of
from kernelforge.cli.output import ExitCode, make_folder, print_json, print_table, write_whole
from kernelforge.cli.work import run_job
from storage.records import JobState
from verification.core.candidate import Candidate
from verification.core.errors import InputError
from verification.cuda.device_code.targets import TARGETS
from verification.tasks.operators.options import SHIPPED, ProblemSource

if TYPE_CHECKING:
    from backend.explorer.record import Exploration

_SHOWN_LINES = 25


@with_options_of([JOB_KINDS["explore"]])
def explore(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A PyTorch script, problem or ModelNew; .onnx; .cu; or a candidate's number.",
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each stage's files there.")
    ] = None,
    problem: Annotated[
        str | None, typer.Option(metavar="TASK", help="The problem that a ModelNew is for.")
    ] = None,
    as_json: JsonFlag = False,
    **settings: str | None,
) -> None:
    """Compile a model or a kernel, and show what the compiler made."""
    from backend.explorer.record import exploration_of

    is_model = file.suffix.lower() == ".onnx"
    source, parent_id = (None, None) if is_model else _source(file)
    if problem:
        settings["problem_file"] = str(_problem_path(problem))
    if out:
        make_folder(out)
    settings["onnx"] = str(file) if is_model else None
    store, job = run_job(Request("explore", "", settings, source, parent_id))
    found = exploration_of(store, job.id)
    for name in found.files if out and found else ():
        write_whole(Path(out or "", name), store.artifacts.read_of_job(job.id, name))
    if found:
        print_json(_summary(found) | {"job": job.id}) if as_json else _print(found, out)
    if job.state is JobState.FINISHED:
        return
    print(f"Job {job.id} {job.state}: {plain(job.message)}", file=sys.stderr)
    is_the_sources = found and found.failure and found.failure.outcome == "failed"
    raise typer.Exit(ExitCode.CANDIDATE_FAILED if is_the_sources else ExitCode.NOT_EVALUATED)


def _problem_path(name: str) -> Path:
    from verification.tasks.operators.problem import path_of

    return path_of(ProblemSource(name)) if name in SHIPPED else Path(name)


def _source(file: Path) -> tuple[Candidate, int | None]:
    """The candidate, and its number if it is a stored one."""
    from backend.explorer.sources import ExplorerSources
    from backend.runtime.records import as_candidate
    from storage.store import Store

    if not str(file).isdecimal():
        return ExplorerSources().read(_problem_path(str(file))), None
    store = Store.from_environment()
    if not (stored := store.results.candidate(int(str(file)))):
        raise InputError(f"there is no candidate {file}")
    if store.jobs.get(stored.job_id).task not in ("", *GPU_TASKS):
        raise InputError(f"candidate {file} is for a simulated machine, and not for a GPU")
    return as_candidate(stored), stored.id


def _summary(found: "Exploration") -> dict[str, Any]:
    kernels = [
        asdict(each) | {"occupancy": each.occupancy_on(TARGETS[found.arch])[0]}
        for each in found.kernels
    ]
    return {key: value for key, value in found.to_dict().items() if key != "modules"} | {
        "kernels": kernels
    }


def _print(found: "Exploration", out: Path | None) -> None:
    for stage in found.stages:
        state = "cached" if stage.cached else stage.outcome
        print(
            f"{stage.title:15} {state:11} {stage.seconds:6.2f} s  {plain(stage.command)}".rstrip()
        )
    if found.failure:
        print(*map(plain, found.failure.output.splitlines()[-_SHOWN_LINES:]), sep="\n")
    rows = []
    for each in found.kernels:
        share, limit = each.occupancy_on(TARGETS[found.arch])
        occupancy = f"{share:.0%}" + (limit and f" ({limit})")
        figures = each.registers, f"{each.shared_bytes:,}", f"{each.spill_bytes:,}", each.block_size
        rows.append((each.name, *figures, occupancy, f"{sum(each.mix.values()):,}"))
    if rows:
        print()
        sizes = "Registers", "Shared bytes", "Spilled bytes", "Threads"
        print_table(("Kernel", *sizes, "Occupancy (limit)", "Instructions"), rows)
    for note in found.notes:
        print(note)
    if out and found.files:
        print(f"Wrote {plain(', '.join(found.files))} to {out}", file=sys.stderr)
