"""Keeps what compilers made, keyed on all that went in. Several processes may share it."""

import hashlib
import json
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_MOST_BYTES = 512 * 2**20
_IN_USE_SECONDS = 3600
_SWEEP_SECONDS = 60  # Measuring thousands of entries takes longer than some builds.
_CHECKSUMS = "checksums.json"
_swept_at: dict[Path, float] = {}


@dataclass(frozen=True)
class CompileCache:
    folder: Path

    def find(self, key: object) -> Path | None:
        """The folder with the files for this key, which is JSON data. A damaged one is dropped."""
        entry = self._path_for(key)
        with suppress(FileNotFoundError):
            os.utime(entry)
            if _is_whole(entry):
                return entry
            self._drop(entry)
        return None

    def entry(self, key: object, make: Callable[[], Mapping[str, bytes]]) -> Path:
        """Likewise, but what is missing is made."""
        if found := self.find(key):
            return found
        self._add(entry := self._path_for(key), make())
        if time.time() - _swept_at.get(self.folder, 0) > _SWEEP_SECONDS:
            _swept_at[self.folder] = time.time()
            self._drop_least_used()
        return entry

    def _path_for(self, key: object) -> Path:
        return self.folder / hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()

    def _drop(self, entry: Path) -> None:
        with suppress(OSError), tempfile.TemporaryDirectory(dir=self.folder) as dropped:
            entry.rename(Path(dropped, "entry"))  # At once, since others may be looking for it.

    def _add(self, entry: Path, files: Mapping[str, bytes]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=self.folder))
        try:
            for name, content in files.items():
                (unfinished / name).write_bytes(content)
                (unfinished / name).chmod(0o755)
            checksums = {name: zlib.crc32(content) for name, content in files.items()}
            (unfinished / _CHECKSUMS).write_text(json.dumps(checksums))
            unfinished.rename(entry)
        except OSError:
            shutil.rmtree(unfinished, ignore_errors=True)
            if not entry.is_dir():  # Otherwise another process was quicker.
                raise

    def _drop_least_used(self) -> None:
        with suppress(OSError):  # Another process may be at it too.
            used = {entry: entry.stat().st_mtime for entry in self.folder.iterdir()}
            total = 0
            for entry in sorted(used, key=used.__getitem__, reverse=True):
                total += sum(file.stat().st_size for file in entry.rglob("*"))
                if total > _MOST_BYTES and time.time() - used[entry] > _IN_USE_SECONDS:
                    self._drop(entry)


def _is_whole(entry: Path) -> bool:
    try:
        checksums = json.loads((entry / _CHECKSUMS).read_bytes())
        return all(zlib.crc32((entry / x).read_bytes()) == checksums[x] for x in checksums)
    except (OSError, ValueError, TypeError):
        return False
