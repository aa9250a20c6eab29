"""Where the store's files lie: in the home folder, or at a URL that several hosts share."""

import math
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

from storage.errors import StoreError


class BlobStore(Protocol):
    """A key is a relative path. A file appears whole or not at all."""

    def has(self, key: str) -> bool: ...

    def get(self, key: str) -> bytes: ...

    def put(self, key: str, content: bytes) -> None: ...

    def names_in(self, key: str) -> list[str]:
        """None for a folder that is not there."""

    def files_in(self, key: str) -> Iterator["StoredFile"]:
        """At any depth, unfinished ones too."""

    def remove(self, key: str) -> None: ...


class StoredFile(NamedTuple):
    key: str
    size: int
    written_at: float


class FolderBlobStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __str__(self) -> str:
        return str(self.folder)

    def has(self, key: str) -> bool:
        return (self.folder / key).exists()

    def get(self, key: str) -> bytes:
        try:
            return (self.folder / key).read_bytes()
        except OSError as error:
            raise StoreError(f"cannot read {error.filename}: {error.strerror}") from error

    def put(self, key: str, content: bytes) -> None:
        write_whole(self.folder / key, content, self.folder)

    def names_in(self, key: str) -> list[str]:
        return _finished(sorted(each.name for each in (self.folder / key).glob("*")))

    def files_in(self, key: str) -> Iterator[StoredFile]:
        for path in filter(Path.is_file, (self.folder / key).rglob("*")):
            with suppress(FileNotFoundError):
                status = path.stat()
                yield StoredFile(
                    str(path.relative_to(self.folder)), status.st_size, status.st_mtime
                )

    def remove(self, key: str) -> None:
        try:
            (self.folder / key).unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"cannot remove {error.filename}: {error.strerror}") from error


class UrlBlobStore:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self._name = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
            if not (parts.scheme or Path(url).expanduser().is_absolute()):
                raise ValueError("it must be a URL, such as s3://bucket/forge, or an absolute path")
            import fsspec

            self._files, self._root = fsspec.url_to_fs(url)
        except Exception as error:  # Some file systems connect at once, with errors of their own.
            hint = ' In the checkout: pip install ".[postgres]"' * ("'fsspec'" in str(error))
            raise StoreError(f"cannot use KERNELFORGE_ARTIFACTS: {error}.{hint}") from None

    def __str__(self) -> str:
        """Without any password."""
        return self._name

    def has(self, key: str) -> bool:
        with self._trying("reach"):
            return bool(self._files.exists(self._path(key)))

    def get(self, key: str) -> bytes:
        with self._trying(f"read {key} from"):
            return bytes(self._files.cat_file(self._path(key)))

    def put(self, key: str, content: bytes) -> None:
        folder = self._path(key).rpartition("/")[0]
        partial = f"{folder}/{uuid.uuid4().hex}.partial"
        with self._trying("write to"):
            self._files.makedirs(folder, exist_ok=True)
            self._files.pipe_file(partial, content)
            self._files.mv(partial, self._path(key))

    def names_in(self, key: str) -> list[str]:
        with self._trying("reach"):
            self._files.invalidate_cache()
            paths = self._files.ls(self._path(key), detail=False) if self.has(key) else []
        return _finished(sorted(PurePosixPath(each).name for each in paths))

    def files_in(self, key: str) -> Iterator[StoredFile]:
        with self._trying("reach"):
            self._files.invalidate_cache()
            for path, facts in self._files.find(self._path(key), detail=True).items():
                # Where the time is not told, a file counts as just written.
                written_at = facts["mtime"] if isinstance(facts.get("mtime"), float) else math.inf
                yield StoredFile(path.removeprefix(self._path("")), facts["size"], written_at)

    def remove(self, key: str) -> None:
        with self._trying("write to"), suppress(FileNotFoundError):
            self._files.rm_file(self._path(key))

    def _path(self, key: str) -> str:
        return f"{self._root.rstrip('/')}/{key}"

    @contextmanager
    def _trying(self, action: str) -> Iterator[None]:
        try:
            yield
        except StoreError:
            raise
        except Exception as error:  # Each file system has errors of its own.
            raise StoreError(f"cannot {action} {self}: {error}") from error


def _finished(names: list[str]) -> list[str]:
    return [each for each in names if not each.endswith(".partial")]


def write_whole(path: Path, content: bytes, folder: Path) -> None:
    """The file appears whole or not at all, even after a power cut. An error names `folder`."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        _sync_folder(path.parent)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise StoreError(f"cannot write to {folder}: {error.strerror}") from error


def _sync_folder(folder: Path) -> None:
    """Or the file's name could be lost, though the row that names it was kept."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems refuse.
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
