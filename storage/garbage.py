"""Finds and removes the files that nothing refers to."""

import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from sqlalchemy import Connection, select

from storage import location
from storage.errors import StoreError
from storage.files.blob_store import BlobStore, FolderBlobStore, StoredFile
from storage.queries.artifacts import lock_files
from storage.schema import artifacts, jobs
from storage.store import Store

# An upload, or a file that is being written, has no row yet.
_SPARED_SECONDS = 86_400
_REMOVED_AT_ONCE = 2_000
_ARTIFACT = re.compile(r"artifacts/[0-9a-f]{2}/([0-9a-f]{64})\.gz")
_INPUT_FOLDER = re.compile(r"inputs/[0-9a-f]{16}")


class Garbage(NamedTuple):
    place: BlobStore
    file: StoredFile


def find_garbage(store: Store) -> list[Garbage]:
    files = [
        Garbage(place, file)
        for place in _places_of(store)
        for folder in ("artifacts", "inputs")
        for file in place.files_in(folder)
    ]
    if files and store.shared and not (store.jobs.newest(1) or store.deletions.count()):
        raise StoreError(
            f"{store.database} never had a job, so the files in {store.shared} are another's"
        )
    with store.database.read() as connection:
        used = set(connection.scalars(select(artifacts.c.sha256).distinct()))
        inputs = _inputs_in_use(store, connection)
    return [each for each in files if _is_unused(each.file, used, inputs)]


def remove_garbage(store: Store, found: Sequence[Garbage]) -> list[Garbage]:
    """Spares what has come into use since it was found. Returns what it removed."""
    removed = []
    for start in range(0, len(found), _REMOVED_AT_ONCE):
        batch = found[start : start + _REMOVED_AT_ONCE]
        hashes = [x[1] for each in batch if (x := _ARTIFACT.fullmatch(each.file.key))]
        with store.database.write() as connection:
            lock_files(connection, alone=True)
            used = set(
                connection.scalars(select(artifacts.c.sha256).where(artifacts.c.sha256.in_(hashes)))
            )
            inputs = _inputs_in_use(store, connection) if len(hashes) < len(batch) else set()
            for each in batch:
                if _is_unused(each.file, used, inputs):
                    each.place.remove(each.file.key)
                    removed.append(each)
    return removed


def _places_of(store: Store) -> Iterator[BlobStore]:
    """After a move to another database, the files at home are still the old one's."""
    old = store.home / location.SQLITE_FILE
    if not old.exists() or (store.database.file and old.samefile(store.database.file)):
        yield FolderBlobStore(store.home)
    if store.shared:
        yield store.shared


def _is_unused(file: StoredFile, hashes: set[str], inputs: set[str]) -> bool:
    if artifact := _ARTIFACT.fullmatch(file.key):
        return artifact[1] not in hashes
    folder = _INPUT_FOLDER.match(file.key)
    is_loose = file.key.endswith(".partial") or bool(folder and folder[0] not in inputs)
    return is_loose and file.written_at < time.time() - _SPARED_SECONDS


def _inputs_in_use(store: Store, connection: Connection) -> set[str]:
    """Besides jobs, browsers' drafts, checkpoints and tuned models name them."""
    texts = [*map(json.dumps, connection.scalars(select(jobs.c.settings)))]
    for pattern in ("browsers/*.json", "runs/*/*/*.json", "models/*/*.json"):
        for path in store.home.glob(pattern):
            with suppress(OSError):
                texts.append(path.read_text("utf-8", "replace"))
    recent = (
        x
        for x in FolderBlobStore(store.home).files_in("inputs")
        if x.written_at > time.time() - _SPARED_SECONDS
    )
    return {
        x for text in (*texts, *(each.key for each in recent)) for x in _INPUT_FOLDER.findall(text)
    }
