"""Opens an SQLite store that cannot be written, as on a mounted archive."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path

from storage.database import Database
from storage.errors import StoreError
from storage.migrate import migrate


def is_read_only(file: Path) -> bool:
    return file.exists() and not all(os.access(each, os.W_OK) for each in (file, file.parent))


def snapshot_of(file: Path) -> Database:
    """A private copy, as even a reader writes beside the file, and an old store must migrate."""
    folder = Path(tempfile.mkdtemp(prefix="kernelforge-read-only-"))
    database = Database.in_file(folder / file.name)
    weakref.finalize(database, shutil.rmtree, folder, ignore_errors=True)
    try:
        for part in filter(Path.exists, (file, file.with_name(f"{file.name}-wal"))):
            shutil.copyfile(part, folder / part.name)
    except OSError as error:
        raise StoreError(
            f"{file} is read-only, and cannot be copied to {folder}: {error.strerror}"
        ) from None
    migrate(database, backs_up=False)
    database.read_only_file = file
    return database
