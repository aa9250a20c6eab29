"""Copies of the files that jobs' settings name, so that a job means the same on any host."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

from storage import location
from storage.files.blob_store import BlobStore, FolderBlobStore, UrlBlobStore

_KEPT = re.compile(r".*/(inputs/[0-9a-f]{16})/(?!\.\.?$)[^/]+")


class InputFolder:
    def __init__(self, home: Path, shared: BlobStore | None = None) -> None:
        self._own, self._shared = FolderBlobStore(home), shared

    @classmethod
    def from_environment(cls) -> "InputFolder":
        url = location.artifacts_url()
        return cls(location.home(), UrlBlobStore(url) if url else None)

    def holds(self, path: Path) -> bool:
        return path.parent.parent == self._own.folder / "inputs" and path.is_file()

    def keep(self, files: Mapping[str, bytes]) -> Path:
        """The copies keep their names, in a folder named by all of them. Returns the first."""
        hashes = [(name, hashlib.sha256(content).hexdigest()) for name, content in files.items()]
        folder = f"inputs/{hashlib.sha256(json.dumps(hashes).encode()).hexdigest()[:16]}"
        self.unpack({f"{folder}/{name}": content for name, content in files.items()})
        return self._own.folder / folder / next(iter(files))

    def here(self, path: str) -> str:
        """For a file that any host has kept, the path of this host's copy. Other paths stay."""
        if not (folder := folder_of(path)):
            return path
        own = self._own.folder / folder / Path(path).name
        if self._shared and not own.exists():
            # The named file comes last, as it stands for the folder being whole.
            for name in sorted(self._shared.names_in(folder), key=own.name.__eq__):
                self._own.put(f"{folder}/{name}", self._shared.get(f"{folder}/{name}"))
        return str(own) if own.exists() else path

    def pack(self, path: str) -> dict[str, bytes]:
        """A kept file and those that came with it, for another host's `unpack`."""
        if not (folder := folder_of(self.here(path))):
            return {}
        keys = (f"{folder}/{name}" for name in self._own.names_in(folder))
        return {key: self._own.get(key) for key in keys}

    def unpack(self, files: Mapping[str, bytes]) -> None:
        for blobs in filter(None, (self._own, self._shared)):
            for key, content in files.items():
                if not blobs.has(key):
                    blobs.put(key, content)


def folder_of(path: str) -> str | None:
    """None unless it is the path of a kept file."""
    return found[1] if (found := _KEPT.fullmatch(path)) else None
