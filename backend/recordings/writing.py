"""Writes a job as a recording: a zip file of JSON, with its artifacts."""

import json
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import IO

from backend.catalog import input_files, task_settings
from backend.recordings.origin import OF_AN_IMPORT, origin_of, scrubbed, shareable_settings
from storage.records import DIGEST_ARTIFACT, Job
from storage.store import Store
from storage.transfer.exporting import Packer, Row, RowBatch
from verification.core.errors import InputError

FORMAT, MANIFEST, SUFFIX = 1, "recording.json", ".forge"
LEFT_OUT = "(left out of this recording)"


def write_recording(store: Store, job: Job, out: IO[bytes], *, with_code: bool = True) -> None:
    if job.state.active:
        raise InputError(f"job {job.id} is {job.state}; only one that has ended can be exported")
    if (
        job.is_recording
        and job.state.resumable
        and not store.artifacts.job_has(job.id, DIGEST_ARTIFACT)
    ):
        raise InputError(f"job {job.id} is half of an import; delete it, and import the file again")
    origin = origin_of(store, job)
    batches = Packer(store, job.id, with_files=with_code).pack(origin.stays)
    origin = replace(
        origin, settings=shareable_settings(origin.settings), has_code=origin.has_code and with_code
    )

    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        manifest = {"format": FORMAT, "origin": asdict(origin)}
        archive.writestr(MANIFEST, scrubbed(json.dumps(manifest, ensure_ascii=False), store.home))
        for key, content in input_files(
            task_settings(job.task, job.settings) if job.task else {}
        ).items():
            archive.writestr(key, content)
        written = set[str]()
        for number, batch in enumerate(_wanted(batches, with_code=with_code)):
            is_prose = batch.table in ("logs", "runs")  # Code and replies stay as they are.
            text = json.dumps({"table": batch.table, "rows": batch.rows}, ensure_ascii=not is_prose)
            archive.writestr(
                f"rows/{number:06}.json", scrubbed(text, store.home) if is_prose else text
            )
            for sha256 in {row["sha256"] for row in batch.rows if batch.files} - written:
                archive.writestr(f"files/{sha256}", batch.files[sha256])
                written.add(sha256)


def _wanted(batches: Iterable[RowBatch], *, with_code: bool) -> Iterator[RowBatch]:
    for batch in batches:
        rows = batch.rows
        if batch.table == "artifacts":
            rows = [each for each in rows if with_code and each["name"] not in OF_AN_IMPORT]
        elif not with_code:
            rows = [] if batch.table == "samples" else [_bare(batch.table, each) for each in rows]
        if rows:
            yield replace(batch, rows=rows)


def _bare(table: str, row: Row) -> Row:
    """A digest goes too, as there are few enough plans to try them all."""
    if table == "candidates":
        return row | {"files": {row["entry"]: LEFT_OUT}, "digest": ""}
    if table == "verdicts":
        return row | {"data": row["data"] | {"output": ""}}
    if table == "steps":
        return row | {"completions": [each | {"text": LEFT_OUT} for each in row["completions"]]}
    return row
