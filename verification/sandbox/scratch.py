"""The one folder that sandboxed code can write to. Whatever it builds there must not trip us."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from verification.sandbox.limits import Limits


@contextmanager
def scratch_folder(files: Mapping[str, str]) -> Iterator[Path]:
    folder = tempfile.TemporaryDirectory(prefix="kernelforge-", ignore_cleanup_errors=True)
    scratch = Path(folder.name).resolve()
    try:
        for name, text in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(text.encode(errors="replace"))
        yield scratch
    finally:
        try:
            folder.cleanup()
        except RecursionError:
            subprocess.run(["rm", "-rf", scratch], capture_output=True)


def is_overfull(scratch: Path, limits: Limits) -> bool:
    size = entries = 0
    folders = [str(scratch)]
    while folders:
        try:
            with os.scandir(folders.pop()) as listing:
                for entry in listing:
                    entries += 1
                    size += entry.stat(follow_symlinks=False).st_size
                    if size > limits.disk_bytes or entries > limits.files:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
        except (FileNotFoundError, NotADirectoryError):
            continue  # It changed while we looked.
        except OSError:
            return True  # A folder too deep or too private to measure could hold anything.
    return False
