"""Files that jobs produce. They are compressed, and named by their content's hash."""

import gzip
import hashlib
import uuid
import zlib
from pathlib import Path

from sqlalchemy import select

from storage.database import Database
from storage.errors import StoreError
from storage.schema import artifacts


class ArtifactFolder:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder

    def put(self, content: bytes) -> str:
        """Write the file and return its hash. It comes before its row, so no row lacks a file."""
        sha256 = hashlib.sha256(content).hexdigest()
        path = self._path(sha256)
        if not path.exists():
            partial = path.with_name(f"{uuid.uuid4().hex}.partial")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(gzip.compress(content, compresslevel=3))
                partial.replace(path)
            except OSError as error:
                partial.unlink(missing_ok=True)
                raise StoreError(f"cannot write to {self._folder}: {error.strerror}") from error
        return sha256

    def read(self, candidate_id: int, name: str) -> bytes:
        query = select(artifacts.c.sha256).where(
            artifacts.c.candidate_id == candidate_id, artifacts.c.name == name
        )
        with self._database.read() as connection:
            sha256 = connection.scalar(query.order_by(artifacts.c.id.desc()).limit(1))
        if sha256 is None:
            raise StoreError(f"candidate {candidate_id} has no {name}")
        try:
            return gzip.decompress(self._path(sha256).read_bytes())
        except (OSError, EOFError, zlib.error) as error:
            raise StoreError(f"cannot read {name} of candidate {candidate_id}: {error}") from error

    def _path(self, sha256: str) -> Path:
        return self._folder / sha256[:2] / f"{sha256}.gz"
