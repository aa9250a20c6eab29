"""Writes the commands' files."""

import os
from contextlib import suppress
from pathlib import Path

from verification.errors import InputError


def write_whole(path: Path, content: bytes) -> None:
    """A failed write leaves the file that was there."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(exist_ok=True)
        unfinished.write_bytes(content)
        unfinished.replace(path)
    except OSError as error:
        with suppress(OSError):
            unfinished.unlink()
        raise InputError(
            f"cannot write {path}: {error.strerror}; the result is in the store"
        ) from None
