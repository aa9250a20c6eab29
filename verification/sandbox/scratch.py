"""The one folder that sandboxed code can write to. Whatever it builds there must not trip us."""

import os
import posixpath
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from verification.sandbox.limits import MEGABYTE, Limits


@contextmanager
def scratch_folder(files: Mapping[str, str | bytes]) -> Iterator[Path]:
    folder = tempfile.TemporaryDirectory(prefix="kernelforge-", ignore_cleanup_errors=True)
    scratch = Path(folder.name).resolve()
    try:
        for name, content in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            data = content.encode(errors="replace") if isinstance(content, str) else content
            (scratch / name).write_bytes(data)
        yield scratch
    finally:
        try:
            folder.cleanup()
        except RecursionError:
            subprocess.run(["rm", "-rf", scratch], capture_output=True)


def anonymous_file(cleanup: ExitStack) -> int:
    if not hasattr(os, "memfd_create"):
        return cleanup.enter_context(tempfile.TemporaryFile()).fileno()
    return cleanup.enter_context(os.fdopen(os.memfd_create("kernelforge"), "rb")).fileno()


def lack_of_space() -> str:
    """With less room than a command may use, its failure proves nothing against it."""
    free = shutil.disk_usage(folder := tempfile.gettempdir()).free
    if free >= Limits.disk_bytes:
        return ""
    return (
        f"the disk is nearly full: the temporary folder {folder} has {free // MEGABYTE} MB free. "
        "Free some space, or name another folder in TMPDIR"
    )


def name_in_scratch(path: str) -> str:
    """A file's name as it was given, from the path by which a tool in the sandbox calls it."""
    return posixpath.normpath(re.sub(r"^.*?/kernelforge-\w{8}/", "", path))


def read_plain_files(scratch: Path, patterns: Iterable[str]) -> dict[str, bytes]:
    """A link could point at a file that only we may read, and a pipe would never end."""
    return {
        path.relative_to(scratch).as_posix(): path.read_bytes()
        for pattern in patterns
        for path in sorted(scratch.glob(pattern))
        if path.is_file() and path.resolve() == path
    }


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
