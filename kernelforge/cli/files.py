"""Writes the commands' files."""

import os
from contextlib import suppress
from pathlib import Path

from verification.errors import InputError


def check_writable(out: Path, flag: str = "--out") -> None:
    """Before the work, rather than after it."""
    if out.is_dir() or not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"{flag} must be a file in a folder that you can write to; {out} is not")


def write_whole(path: Path, content: bytes) -> None:
    """A failed write leaves the file that was there."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    except OSError as error:
        with suppress(OSError):
            unfinished.unlink()
        raise InputError(
            f"cannot write {path}: {error.strerror}; the result is in the store"
        ) from None


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {out}: {error.strerror}") from None
    if not os.access(out, os.W_OK):
        raise InputError(f"cannot write to {out}")
