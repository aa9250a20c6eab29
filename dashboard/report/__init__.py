"""A job as one HTML file that needs nothing else."""

import secrets
import shlex
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

import jinja2

from backend.catalog import TASKS, job_entries, kind_named, task_named
from backend.entries import Entry
from backend.recordings.origin import Origin, scrubbed, shareable_settings
from dashboard.drawing import LIBRARY, drawing_of
from dashboard.replay.timeline import Timeline, clock, date_of
from storage.records import PERSON, Job, StoredCandidate
from storage.store import Store
from verification.core.verdict import Verdict, small_print

_HERE = Path(__file__).parent
_LOG_LINES, _LONGEST_FILE = 200, 1_000_000


def report_of(store: Store, job: Job, *, with_code: bool = False) -> bytes:
    timeline = Timeline(store, job)
    origin, end = timeline.origin, timeline.seconds
    number, verdict = timeline.telling_verdict(end) or (0, None)
    candidate = store.results.candidate(number)
    given = store.results.candidates_of(job.id, proposer=PERSON)
    shows_code = origin.has_code and (with_code or not task_named(job.task).publishing_note)
    templates = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    page = templates.from_string((_HERE / "report.html").read_text("utf-8")).render(
        job=job,
        origin=origin,
        date=date_of(datetime.fromtimestamp(origin.created_at, UTC)),
        duration=clock(end),
        facts=timeline.facts_at(end),
        drawings={title: drawing_of(x) for title, x in timeline.figures_at(end).items()},
        verdict=verdict,
        small_print=verdict and small_print(verdict),
        candidate=candidate,
        files={x: text[:_LONGEST_FILE] for x, text in candidate.files.items()}
        if candidate and shows_code
        else {},
        is_withheld=origin.has_code and not shows_code,
        commands=commands_for(origin, candidate, verdict, given),
        message=scrubbed(origin.message, store.home),
        log=scrubbed(timeline.log_at(end, _LOG_LINES), store.home),
        plotly=LIBRARY.read_text("utf-8"),
        nonce=secrets.token_urlsafe(),
    )
    return page.encode(errors="replace")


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
