"""Serves the store's files at lasting addresses. No part of an address is ever used as a path."""

import hmac
import json
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import quote

import pandas as pd
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from streamlit.web.server.starlette.starlette_websocket import is_host_allowed
from zipstream import ZipStream

from backend.catalog import open_task_of
from backend.recordings.writing import SUFFIX, write_recording
from backend.tasks.vliw.inspection import InspectedRun
from backend.training.checkpoints import RunFolder
from backend.training.finetune.plan import ADAPTER_FILES
from backend.training.finetune.report import report_of as report_of_tuning
from dashboard.report import report_of
from dashboard.session import open_store
from dashboard.widgets.tables import as_csv
from storage.errors import StoreError
from storage.records import StoredCandidate
from verification.core.errors import InputError

_CHUNK_BYTES, _READING_SECONDS_AT_ONCE = 2**20, 6 * 3600
_SECRET = secrets.token_bytes()


class File(NamedTuple):
    name: str
    chunks: Iterable[bytes]
    size: int | None = None


def key_for(job_id: int) -> str:
    """A recording holds uploads that no page shows, so only visitors who may act get its key."""
    return hmac.new(_SECRET, str(job_id).encode(), "sha256").hexdigest()[:32]


def report(job: int) -> File:
    return _whole(f"job-{job}.html", report_of(open_store(), open_store().jobs.get(job)))


def recording(job: int, key: str, content: str) -> File:
    if not hmac.compare_digest(key.encode(), key_for(job).encode()):
        raise InputError("this address has expired; export the job again")
    store, file = open_store(), tempfile.TemporaryFile()  # noqa: SIM115 (it is streamed)
    write_recording(store, store.jobs.get(job), file, with_code=content == "with-code")
    return _streamed(f"job-{job}{SUFFIX}", file)


def artifact_of_job(job: int, name: str) -> File:
    store = open_store()
    return _whole(name, store.artifacts.read_of_job(store.jobs.get(job).id, name))


def artifact_of_candidate(candidate: int, name: str) -> File:
    return _whole(name, open_store().artifacts.read(_candidate(candidate).id, name))


def export(candidate: int, name: str) -> File:
    store = open_store()
    job = store.jobs.get(_candidate(candidate).job_id)
    exporter = open_task_of(job).exporters[name]
    return _whole(name, exporter(partial(store.artifacts.read, candidate)))


def counterexample(candidate: int) -> File:
    verdict = open_store().results.verdict(_candidate(candidate).id) or {}
    if not (found := verdict.get("counterexample")):
        raise InputError(f"candidate {candidate} has no counterexample")
    return _whole("counterexample.json", json.dumps(found).encode())


def trace(candidate: int) -> File:
    run = InspectedRun(partial(open_store().artifacts.read, _candidate(candidate).id))
    return _whole(f"candidate-{candidate}.trace.json", run.perfetto_trace())


def model(job: int, name: str) -> File:
    """A folder comes as one archive."""
    store = open_store()
    tuned = store.jobs.get(job)
    made = report_of_tuning(store, job) if tuned.kind == "tune" else None  # Never an import's.
    if not made or name not in {each.partition("/")[0] for each in made["outputs"]}:
        raise InputError(f"job {job} made no {name}")
    if (path := Path(made["folder"], name)).is_dir():
        return _zipped(f"{made['name']}-{name}.zip", sorted(path.iterdir()))
    return _streamed(name, path.open("rb"))


def adapter(name: str) -> File:
    store = open_store()
    folders = (each for each in (store.home / "runs").iterdir() if each.name == name)
    if not (latest := next((RunFolder(each).latest for each in folders), None)):
        raise InputError(f"there is no checkpoint of {name}")
    return _zipped(f"{name}.zip", [latest / each for each in ADAPTER_FILES])


def readings(seconds: int, host: str) -> File:
    telemetry = open_store().telemetry
    devices, now = telemetry.devices([host]), int(telemetry.now())
    names = {each.id: each.card.get("index", each.key) for each in devices}

    def pieces() -> Iterator[bytes]:
        first = max(now - seconds, 0)
        for start in range(first, now + 1, _READING_SECONDS_AT_ONCE):
            columns, rows = telemetry.table(names, start, 1, start + _READING_SECONDS_AT_ONCE - 1)
            table = pd.DataFrame(rows, columns=columns)
            table.insert(0, "device", table.pop("device_id").map(names))
            table.insert(0, "time", pd.to_datetime(table.pop("at"), unit="s", utc=True))
            yield as_csv(table, has_header=start == first).encode()

    if not devices or seconds > 400 * 86_400:
        raise InputError(f"there are no such readings of {host}")
    return File("readings.csv", pieces())


def _candidate(number: int) -> StoredCandidate:
    if not (stored := open_store().results.candidate(number)):
        raise InputError(f"there is no candidate {number}")
    return stored


def _whole(name: str, content: bytes) -> File:
    return File(name, [content], len(content))


def _streamed(name: str, file: IO[bytes]) -> File:
    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            yield from iter(partial(file.read, _CHUNK_BYTES), b"")

    return File(name, chunks(), file.seek(0, 2))


def _zipped(name: str, paths: Iterable[Path]) -> File:
    """Weights hardly compress, so nothing is compressed."""
    archive = ZipStream(sized=True)
    for path in paths:
        archive.add_path(path)
    return File(name, archive, len(archive))


def _route(path: str, find: Callable[..., File]) -> Route:
    def respond(request: Request) -> Response:
        if not is_host_allowed(request.headers.get("host")):
            return PlainTextResponse("This server is not known by that name.", 403)
        try:
            file = find(**request.path_params)
        except (InputError, StoreError, KeyError, FileNotFoundError) as error:
            reason = (
                error if isinstance(error, InputError | StoreError) else "there is no such file"
            )
            return PlainTextResponse(f"{reason}", 404)
        name = quote(file.name.rpartition("/")[2])
        headers = {"content-disposition": f"attachment; filename*=UTF-8''{name}"}
        headers |= {} if file.size is None else {"content-length": str(file.size)}
        return StreamingResponse(
            file.chunks, headers=headers, media_type="application/octet-stream"
        )

    return Route(f"/files/{path}", respond, name=find.__name__)


ROUTES = [
    _route("jobs/{job:int}/report", report),
    _route("jobs/{job:int}/recording/{content}/{key}", recording),
    _route("jobs/{job:int}/artifacts/{name:path}", artifact_of_job),
    _route("jobs/{job:int}/model/{name}", model),
    _route("candidates/{candidate:int}/artifacts/{name:path}", artifact_of_candidate),
    _route("candidates/{candidate:int}/exports/{name}", export),
    _route("candidates/{candidate:int}/counterexample", counterexample),
    _route("candidates/{candidate:int}/trace", trace),
    _route("adapters/{name}", adapter),
    _route("readings/{seconds:int}/{host:path}", readings),
]
