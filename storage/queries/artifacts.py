"""Files that jobs produce. They are compressed, and named by their content's hash."""

import gzip
import hashlib
import zlib

from sqlalchemy import ColumnElement, and_, func, insert, select

from storage.clock import Now
from storage.database import Database
from storage.errors import StoreError
from storage.files.blob_store import BlobStore
from storage.queries.base import Queries
from storage.queries.jobs import update_claimed
from storage.records import Job, StoredCandidate
from storage.schema import artifacts


class ArtifactFolder(Queries):
    def __init__(self, database: Database, own: BlobStore, shared: BlobStore | None = None) -> None:
        super().__init__(database)
        self._own, self._blobs = own, shared or own

    def put(self, content: bytes) -> str:
        """Write the file and return its hash. It comes before its row, so no row lacks a file."""
        sha256 = hashlib.sha256(content).hexdigest()
        if not self._blobs.has(key := key_of(sha256)):
            self._blobs.put(key, gzip.compress(content, compresslevel=3))
        return sha256

    def content_of(self, sha256: str) -> bytes:
        """What was written before any blobs was shared is still found at home."""
        blobs = self._own if self._own.has(key := key_of(sha256)) else self._blobs
        try:
            return gzip.decompress(blobs.get(key))
        except (OSError, EOFError, zlib.error) as error:
            raise StoreError(f"{key} in {blobs} is damaged: {error}") from error

    def attach(self, job: Job, name: str, content: bytes) -> None:
        """A file of the job's own, and of none of its candidates."""
        file = {"name": name, "sha256": self.put(content), "size": len(content)}
        with self._database.write() as connection:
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


def _of_job(job_id: int) -> ColumnElement[bool]:
    return and_(artifacts.c.candidate_id.is_(None), artifacts.c.job_id == job_id)
