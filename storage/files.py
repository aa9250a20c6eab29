"""Writes the store's files."""

import uuid
from contextlib import suppress
from pathlib import Path

from storage.errors import StoreError


def write_whole(path: Path, content: bytes, folder: Path) -> None:
    """The file appears whole or not at all. An error names `folder`, which it lies beneath."""
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise StoreError(f"cannot write to {folder}: {error.strerror}") from error
