"""`recheck`."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from backend.catalog import TASKS, task_settings
from backend.runtime.options import RECHECK
from backend.service.request import Request
from kernelforge.cli.flags import JsonFlag
from kernelforge.cli.output import ExitCode, print_json, print_table
from kernelforge.cli.work import run_job
from storage.records import JobState
from verification.core.errors import InputError

if TYPE_CHECKING:
    from storage.store import Store

_EVERY_JOB, _WITHOUT_GPU = 2**31, ("emulator", "cpu")


def recheck(
    jobs: Annotated[
        list[int] | None, typer.Argument(metavar="[JOB]...", help="Recheck all that these judged.")
    ] = None,
    candidate: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Or this one. It may be repeated.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Or all but imported ones.")] = False,
    device: Annotated[
        str | None, typer.Option(metavar="auto|gpu|emulator|cpu", help="Default: each job's own.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Evaluate on this Dask scheduler.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Judge stored candidates again, and list what changed. Default: each workload's best."""
    from storage.store import Store

    store = Store.from_environment()
    if everything:
        jobs = [
            each.id
            for each in store.jobs.newest(_EVERY_JOB)
            if each.kind != RECHECK and not each.is_recording
        ][::-1]
    chosen = [*(candidate or ()), *_judged_by(store, jobs or ())]
    if not (chosen := chosen if jobs or candidate else list(_best_ones(store))):
        raise InputError("there is no judged candidate to recheck")
    rows, code = list[dict[str, Any]](), ExitCode.SUCCESS
    for request in _requests(store, chosen, device, cluster):
        _, job = run_job(request)
        rows += _outcomes(store, job.id)
        if job.state is not JobState.FINISHED:
            code = ExitCode.NOT_EVALUATED if job.state is JobState.FAILED else ExitCode.CTRL_C
            break
    print_json({"rechecked": rows}) if as_json else _print(rows)
    raise typer.Exit(max([code, *map(_exit_code, rows)]))


def _judged_by(store: "Store", jobs: Sequence[int]) -> Iterator[int]:
    from backend.recordings.origin import origin_of

    for job in map(store.jobs.get, jobs):
        if origin_of(store, job).has_code:
            yield from (each.candidate_id for each in store.results.of_job(job.id))


def _best_ones(store: "Store") -> Iterator[int]:
    for task in TASKS:
        for variant in store.tallies.correct_variants(task):
            yield from (each.candidate_id for each in store.results.fastest(task, variant, 1))


def _requests(
    store: "Store", chosen: Sequence[int], device: str | None, cluster: str | None
) -> list[Request]:
    """One for each task and settings. All that can be refused is, before any runs."""
    from verification.sandbox import confinement

    groups = defaultdict[str, list[int]](list)
    for number in dict.fromkeys(chosen):
        if not (stored := store.results.candidate(number)) or not store.results.verdict(number):
            raise InputError(f"there is no judged candidate {number}")
        if not stored.digest:
            raise InputError(f"candidate {number} came without its code")
        job = store.jobs.get(stored.job_id)
        if (job.needs_sandbox or job.is_recording) and not confinement().active:
            raise InputError(f"candidate {number} is a stranger's, and would run unconfined here")
        settings = task_settings(job.task, job.settings)
        if device and "device" in settings:
            settings["device"] = _device_for(job.task, device)
        groups[json.dumps([job.task, settings], sort_keys=True)].append(number)
    requests = []
    for key, numbers in groups.items():
        task, settings = json.loads(key)
        requests.append(
            Request(RECHECK, task, settings | {"candidates": numbers, "cluster": cluster})
        )
    return requests


def _device_for(task: str, device: str) -> str:
    """Each task has its own word for doing without the GPU."""
    (offered,) = (each.choices or () for each in TASKS[task].options if each.name == "device")
    same = _WITHOUT_GPU if device in _WITHOUT_GPU else ()
    return next((each for each in same if each in offered), device)


def _outcomes(store: "Store", job_id: int) -> Iterator[dict[str, Any]]:
    from backend.runtime.jobs.recheck import describe
    from backend.runtime.records import verdict_of

    for result in store.results.of_job(job_id):
        numbers = result.parent_id or 0, result.candidate_id
        before, after = (verdict_of(store, each) for each in numbers)
        if before and after:
            yield {
                "candidate": numbers[0],
                "copy": numbers[1],
                "job": job_id,
                "changes": describe(before, after),
                "before": before.to_dict(),
                "after": after.to_dict(),
            }


def _exit_code(row: Mapping[str, Any]) -> ExitCode:
    before, after = row["before"]["status"], row["after"]["status"]
    if after == "not_evaluated":
        return ExitCode.NOT_EVALUATED
    return ExitCode.CANDIDATE_FAILED if before == "correct" != after else ExitCode.SUCCESS


def _print(rows: Sequence[Mapping[str, Any]]) -> None:
    if changed := [each for each in rows if each["changes"]]:
        table = ((x["candidate"], x["copy"], "; ".join(x["changes"])) for x in changed)
        print_table(("candidate", "its copy", "what changed"), table)
    print(f"{len(rows):,} rechecked, {len(changed):,} changed. Both verdicts of each are kept.")
