"""Copies of the files that jobs' settings name, so that a job means the same when it resumes."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from storage.files import write_whole


class InputFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def holds(self, path: Path) -> bool:
        return path.parent.parent == self._folder and path.is_file()

    def keep(self, files: Mapping[str, bytes]) -> Path:
        """The copies keep their names, in a folder named by all of them. Returns the first."""
        hashes = [(name, hashlib.sha256(content).hexdigest()) for name, content in files.items()]
        folder = self._folder / hashlib.sha256(json.dumps(hashes).encode()).hexdigest()[:16]
        for name, content in files.items():
            write_whole(folder / name, content, self._folder)
        return folder / next(iter(files))
