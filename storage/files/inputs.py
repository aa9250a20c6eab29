"""Copies of the files that jobs' settings name, so that a job means the same on any host."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import permutations
from pathlib import Path

from storage import location
from storage.errors import StoreError
from storage.files.blob_store import BlobStore, FolderBlobStore, UrlBlobStore

_MOST_CHECKED = 4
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
        folder = _folder_for(files.items())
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
        self.check(path)
        return {key: self._own.get(key) for key in keys}

    def check(self, path: str) -> None:
        """Raises `StoreError` if this host's copy of a kept file is not what was kept."""
        folder = folder_of(path) or ""
        names = self._own.names_in(folder) if folder else []
        # The order in which they came is not kept, and with many it cannot be guessed.
        if 0 < len(names) <= _MOST_CHECKED:
            files = [(name, self._own.get(f"{folder}/{name}")) for name in names]
            if folder not in map(_folder_for, permutations(files)):
                raise StoreError(
                    f"the store's copy of {Path(path).name} is damaged; give the file again"
                )

    def unpack(self, files: Mapping[str, bytes]) -> None:
        for blobs in filter(None, (self._own, self._shared)):
            for key, content in files.items():
                if not blobs.has(key) or blobs.get(key) != content:
                    blobs.put(key, content)
                elif blobs is self._own:
                    with suppress(OSError):  # Garbage collection spares what was given lately.
                        (self._own.folder / key).touch()


def _folder_for(files: Iterable[tuple[str, bytes]]) -> str:
    hashes = [(name, hashlib.sha256(content).hexdigest()) for name, content in files]
    return f"inputs/{hashlib.sha256(json.dumps(hashes).encode()).hexdigest()[:16]}"


def folder_of(path: str) -> str | None:
    """None unless it is the path of a kept file."""
    return found[1] if (found := _KEPT.fullmatch(path)) else None
