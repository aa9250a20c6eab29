"""A job as one HTML file that needs nothing else."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from backend.catalog import task_named
from backend.recordings.privacy import scrubbed
from dashboard.drawing import LIBRARY, drawing_of
from dashboard.replay.timeline import Timeline, clock, date_of
from dashboard.report.commands import commands_for
from storage.records import PERSON, Job
from storage.store import Store
from verification.core.verdict import small_print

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
