"""Copies of the files that jobs' settings name, so that a job means the same when it resumes."""

import hashlib
import uuid
from pathlib import Path

from storage.errors import StoreError


class InputFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def holds(self, path: Path) -> bool:
        return path.parent.parent == self._folder and path.is_file()

    def keep(self, name: str, content: bytes) -> Path:
        """The copy has the same name, in a folder named by its content."""
        path = self._folder / hashlib.sha256(content).hexdigest()[:16] / name
        partial = self._folder / f"{uuid.uuid4().hex}.partial"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(content)
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise StoreError(f"cannot write to {self._folder}: {error.strerror}") from error
        return path
