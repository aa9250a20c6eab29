"""`jobs delete` and `gc`. Each says what it would remove, and asks first."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from kernelforge._text import plain
from kernelforge.cli.flags import JsonFlag
from kernelforge.cli.output import ExitCode, print_json
from verification.core.errors import InputError

if TYPE_CHECKING:
    from storage.garbage import Garbage

YesFlag = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")]


def delete(
    job_ids: Annotated[list[int], typer.Argument(metavar="JOB...", help="The jobs' numbers.")],
    yes: YesFlag = False,
    dry_run: DryRunFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Delete jobs that have ended, with all that they recorded."""
    from backend.service.service import Service
    from storage.store import Store

    store = Store.from_environment()
    deletion = store.deletions.plan(job_ids)
    if _is_agreed(f"This deletes {deletion}", yes=yes, dry_run=dry_run):
        deletion = Service(store).delete(job_ids)
        print("Deleted. `kernelforge gc` frees the space of the files.", file=sys.stderr)
    if as_json:
        print_json(asdict(deletion) | {"deleted": not dry_run})


def gc(yes: YesFlag = False, dry_run: DryRunFlag = False, as_json: JsonFlag = False) -> None:
    """Remove the store's files that nothing refers to."""
    from storage.garbage import find_garbage, remove_garbage
    from storage.store import Store

    store = Store.from_environment()
    if not (found := find_garbage(store)):
        print("There is nothing to remove.", file=sys.stderr)
    elif _is_agreed(f"This removes {_described(found)}.", yes=yes, dry_run=dry_run):
        found = remove_garbage(store, found)
        print(f"Removed {_described(found) or 'nothing'}.", file=sys.stderr)
    if as_json:
        size = sum(each.file.size for each in found)
        print_json({"files": len(found), "bytes": size, "removed": not dry_run})


def _described(garbage: Sequence["Garbage"]) -> str:
    sizes = defaultdict(list)
    for place, file in garbage:
        sizes[f"{place}/{file.key.partition('/')[0]}"].append(file.size)
    return " and ".join(
        f"{len(each):,} file{'s' * (len(each) > 1)} ({sum(each) / 1e6:,.1f} MB) in {folder}"
        for folder, each in sizes.items()
    )


def _is_agreed(proposal: str, *, yes: bool, dry_run: bool) -> bool:
    print(plain(proposal), file=sys.stderr)
    if yes or dry_run:
        return not dry_run
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise InputError("nobody answered, so nothing was removed; add --yes")
    if answer.strip().lower() not in ("y", "yes"):
        print("Nothing was removed.", file=sys.stderr)
        raise typer.Exit(ExitCode.CANDIDATE_FAILED)
    return True
