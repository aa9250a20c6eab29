"""The commands that do a job, and its best verdict, again."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from backend.catalog import TASKS, job_entries, kind_named
from backend.entries import Entry
from backend.recordings.origin import Origin
from backend.recordings.privacy import shareable_settings
from storage.records import StoredCandidate
from verification.core.verdict import Verdict


def commands_for(
    origin: Origin,
    candidate: StoredCandidate | None,
    verdict: Verdict | None,
    given: Sequence[StoredCandidate],
) -> dict[str, str]:
    """The commands by purpose. Files are named without their folders."""
    settings, found = origin.settings, {}
    subject = PurePosixPath(
        str(settings.get("problem_file") or settings.get("example") or origin.task)
    ).name

    def command(name: str, *arguments: str) -> str:
        return shlex.join(filter(None, ["kernelforge", name, subject, *arguments]))

    if candidate and verdict:
        seed = [] if verdict.seed is None else ["--seed", str(verdict.seed)]
        flags = [x for x in _flags(origin, [TASKS[origin.task]]) if not x.startswith("--level")]
        found["Judge it on the same inputs"] = command("eval", candidate.entry, *flags, *seed)
        found["Or on fresh ones, from its store"] = (
            f"kernelforge recheck --candidate {candidate.id}"
        )
    if name := kind_named(origin.kind).command:
        flags = list(_flags(origin, job_entries(origin.kind, origin.task, settings)))
        flags += [f"--from={each.entry}" for each in given[:1]]
        flags += ["--base-url=URL"] * bool(settings.get("base_url"))
        found["Run the job again; its draws will differ"] = command(name, *flags)
    return found


def _flags(origin: Origin, entries: Iterable[Entry]) -> Iterator[str]:
    """Those that differ from their defaults."""
    settings = shareable_settings(origin.settings)
    for option in (each for entry in entries for each in entry.options if each.has_flag):
        value = settings.get(option.name)
        if value is None or str(value) == str(option.default):
            continue
        name = kind_named(origin.kind).flags.get(option.name, option.name)
        is_path = option.is_file or str(value).startswith("/")
        text = (
            PurePosixPath(str(value)).name
            if is_path
            else f"{value:.12g}"
            if isinstance(value, float)
            else value
        )
        yield "--" + name.replace("_", "-") + ("" if option.is_switch else f"={text}")
