"""Models' files, for people."""

import io
import zipfile
from collections.abc import Iterable
from pathlib import Path


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.{0 if size >= 1e7 else 1}f} MB"


def zipped(folder: Path, names: Iterable[str] = ()) -> bytes:
    """Those files, or all. Weights hardly compress, so nothing is compressed."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        for path in [folder / name for name in names] or sorted(folder.iterdir()):
            opened.write(path, path.name)
    return archive.getvalue()
