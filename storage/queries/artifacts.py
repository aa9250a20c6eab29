"""Files that jobs produce. They are compressed, and named by their content's hash."""

import gzip
import hashlib
import zlib
from collections.abc import Mapping
from contextlib import suppress
from itertools import groupby
from operator import itemgetter

from sqlalchemy import ColumnElement, Connection, and_, func, insert, select

from storage.clock import Now
from storage.database import Database
from storage.errors import StoreError
from storage.files.blob_store import BlobStore
from storage.queries.base import Queries
from storage.queries.jobs import update_claimed
from storage.records import Job, StoredCandidate
from storage.schema import artifacts

_FILES_LOCK = 0x4B47


class ArtifactFolder(Queries):
    def __init__(self, database: Database, own: BlobStore, shared: BlobStore | None = None) -> None:
        super().__init__(database)
        self._own, self._blobs = own, shared or own

    def put(self, content: bytes) -> str:
        """Write the file, unless a sound copy is there, and return its hash.

        It comes before its row, so that no row lacks a file.
        """
        sha256 = hashlib.sha256(content).hexdigest()
        try:
            _sound_content(self._blobs, sha256)
        except StoreError:
            self._blobs.put(key_of(sha256), gzip.compress(content, compresslevel=3))
        return sha256

    def hold(self, connection: Connection, files: Mapping[str, bytes]) -> None:
        """Call it before adding their rows, as garbage may have been collected since `put`."""
        lock_files(connection, alone=False)
        for content in (x for sha256, x in files.items() if not self._blobs.has(key_of(sha256))):
            self.put(content)

    def content_of(self, sha256: str) -> bytes:
        """What was written before the files were shared is still found at home."""
        if self._own is not self._blobs:
            with suppress(StoreError):
                return _sound_content(self._own, sha256)
        return _sound_content(self._blobs, sha256)

    def lost(self) -> dict[str, set[int]]:
        """Reads every file. Returns the hashes of the missing and damaged, with their jobs."""
        with self._database.read() as connection:
            rows = connection.execute(
                select(artifacts.c.sha256, artifacts.c.job_id).distinct()
            ).all()
        lost = dict[str, set[int]]()
        for sha256, group in groupby(sorted(rows), itemgetter(0)):
            try:
                self.content_of(sha256)
            except StoreError:
                lost[sha256] = {job_id for _, job_id in group}
        return lost

    def attach(self, job: Job, name: str, content: bytes) -> None:
        """A file of the job's own, and of none of its candidates."""
        file = {"name": name, "sha256": self.put(content), "size": len(content)}
        with self._database.write() as connection:
            self.hold(connection, {str(file["sha256"]): content})
            update_claimed(connection, job)
            connection.execute(insert(artifacts).values(job_id=job.id, created_at=Now(), **file))

    def read(self, candidate_id: int, name: str) -> bytes:
        owned = artifacts.c.candidate_id == candidate_id
        return self._read(owned, f"candidate {candidate_id}", name)

    def read_of_job(self, job_id: int, name: str) -> bytes:
        return self._read(_of_job(job_id), f"job {job_id}", name)

    def hashes_of(self, candidate: StoredCandidate) -> dict[str, str]:
        """Its own files and its job's, by name."""
        owned = (artifacts.c.candidate_id == candidate.id) | _of_job(candidate.job_id)
        query = select(artifacts.c.name, artifacts.c.sha256).where(owned).order_by(artifacts.c.id)
        with self._database.read() as connection:
            return dict(connection.execute(query).all())

    def job_with(self, name: str, content: bytes) -> int | None:
        """The first job that has this very file."""
        sha256 = hashlib.sha256(content).hexdigest()
        query = select(func.min(artifacts.c.job_id)).filter_by(name=name, sha256=sha256)
        with self._database.read() as connection:
            found: int | None = connection.scalar(query)
        return found

    def job_has(self, job_id: int, name: str) -> bool:
        return self._newest(_of_job(job_id), name) is not None

    def _newest(self, owned: ColumnElement[bool], name: str) -> str | None:
        query = select(artifacts.c.sha256).where(owned, artifacts.c.name == name)
        with self._database.read() as connection:
            found: str | None = connection.scalar(query.order_by(artifacts.c.id.desc()).limit(1))
        return found

    def _read(self, owned: ColumnElement[bool], owner: str, name: str) -> bytes:
        if (sha256 := self._newest(owned, name)) is None:
            raise StoreError(f"{owner} has no {name}")
        try:
            return self.content_of(sha256)
        except StoreError as error:
            raise StoreError(f"{name} of {owner} is lost: {error}") from error


def key_of(sha256: str) -> str:
    return f"artifacts/{sha256[:2]}/{sha256}.gz"


def lock_files(connection: Connection, *, alone: bool) -> None:
    """Until the transaction ends. On SQLite, a writer is always alone."""
    if connection.dialect.name == "postgresql":
        lock = func.pg_advisory_xact_lock if alone else func.pg_advisory_xact_lock_shared
        connection.execute(select(lock(_FILES_LOCK)))


def _sound_content(blobs: BlobStore, sha256: str) -> bytes:
    with suppress(OSError, EOFError, zlib.error):
        if (
            hashlib.sha256(content := gzip.decompress(blobs.get(key_of(sha256)))).hexdigest()
            == sha256
        ):
            return content
    raise StoreError(f"{key_of(sha256)} in {blobs} is damaged")


def _of_job(job_id: int) -> ColumnElement[bool]:
    return and_(artifacts.c.candidate_id.is_(None), artifacts.c.job_id == job_id)
