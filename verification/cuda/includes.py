"""Reads a CUDA file together with the headers beside it that it includes."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from verification.core.candidate import MAX_FILES, Candidate, clean_code, read_text
from verification.core.errors import InputError

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)


def read_with_includes(path: Path) -> Candidate:
    return Candidate(path.name, headers_beside(path, {path.name: read_text(path)}))


def headers_beside(path: Path, sources: Mapping[str, str]) -> dict[str, str]:
    """The sources, and what they include from the folder of `path`."""
    files, unscanned = dict(sources), list(sources)
    while unscanned and len(files) <= MAX_FILES:
        includer = unscanned.pop()
        for name in _included(includer, files[includer]):
            if name not in files and os.path.isfile(path.parent / name):  # noqa: PTH113 (never raises)
                files[name] = read_text(path.parent / name)
                unscanned.append(name)
    return files


def main_file(files: Mapping[str, str]) -> str:
    """The file that none of the others includes."""
    included = {name for includer, text in files.items() for name in _included(includer, text)}
    roots = [name for name in files if name not in included] or list(files)
    roots = [name for name in roots if name.endswith(".cu")] or roots
    if len(roots) > 1:
        raise InputError(f"cannot tell which is the main file: {', '.join(roots)}")
    return roots[0]


def _included(includer: str, text: str) -> Iterator[str]:
    """The included files within the main file's folder: a candidate must not bring others in."""
    for written in _INCLUDE.findall(clean_code(text)):
        name = posixpath.normpath(posixpath.join(posixpath.dirname(includer), written))
        if not name.startswith(("../", "/")):
            yield name
