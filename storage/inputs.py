"""Copies of the files that jobs' settings name, so that a job means the same when it resumes."""

import hashlib
from pathlib import Path

from storage.files import write_whole


class InputFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def holds(self, path: Path) -> bool:
        return path.parent.parent == self._folder and path.is_file()

    def keep(self, name: str, content: bytes) -> Path:
        """The copy has the same name, in a folder named by its content."""
        path = self._folder / hashlib.sha256(content).hexdigest()[:16] / name
        write_whole(path, content, self._folder)
        return path
