"""Reads a file together with the modules and headers beside it that it imports or includes."""

import ast
import os
import posixpath
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path, PurePosixPath

from verification.core.candidate import MAX_FILES, Candidate, clean_code, read_text
from verification.core.errors import InputError

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)


def read_with_local_imports(path: Path, provided: Collection[str] = ()) -> Candidate:
    """`provided` names the modules that the harness supplies; local copies of them are left out."""
    files = {path.name: read_text(path)}
    unscanned, folders = [path.name], [""]
    while unscanned and len(files) <= MAX_FILES:
        importer = unscanned.pop()
        nodes = _nodes(files[importer])
        folders += _folders_added_to_path(nodes)
        for module in _imported_modules(nodes, PurePosixPath(importer).parent.parts):
            if not module or module[0] in provided:
                continue
            for name in (folder + file for folder in folders for file in _files_of(module)):
                if name not in files and os.path.isfile(path.parent / name):  # noqa: PTH113 (never raises)
                    files[name] = read_text(path.parent / name)
                    unscanned.append(name)
    return Candidate(path.name, files)


def main_module(files: Mapping[str, str], mark: str | None = None) -> str:
    """The file that no other imports; or, where there are several, the one that contains `mark`."""
    imported = {
        name
        for importer, source in files.items()
        for module in _imported_modules(_nodes(source), ())
        for name in _files_of(module)
        if name != importer
    }
    return _only_root(files, imported, lambda name: mark and mark in files[name])


def _nodes(source: str) -> list[ast.AST]:
    if "import" not in source:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(clean_code(source))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # The build reports this, with its line.


def _folders_added_to_path(nodes: list[ast.AST]) -> Iterator[str]:
    """Subfolders that are spelled out in a call such as `sys.path.insert(0, HERE / "lib")`."""
    for node in nodes:
        match node:
            case ast.Call(
                func=ast.Attribute(value=ast.Attribute(attr="path"), attr="insert" | "append")
            ):
                texts = sorted(
                    (each.lineno, each.col_offset, each.value)
                    for each in ast.walk(node)
                    if isinstance(each, ast.Constant) and isinstance(each.value, str)
                )
                parts = [
                    part for *_, text in texts for part in text.split("/") if part not in ("", ".")
                ]
                if parts and ".." not in parts:
                    yield "/".join(parts) + "/"


def _imported_modules(nodes: list[ast.AST], package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for node in nodes:
        match node:
            case ast.Import(names=names):
                yield from (tuple(alias.name.split(".")) for alias in names)
            case ast.ImportFrom(module=module, names=names, level=level):
                base = package[: len(package) - level + 1] if level else ()
                base += tuple(module.split(".")) if module else ()
                # An imported name may be a submodule.
                yield from ((*base, alias.name) for alias in names)
            case ast.Call(
                func=ast.Name(id="__import__" | "import_module")
                | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ) if all(part.isidentifier() for part in name.split(".")):
                yield tuple(name.split("."))


def _files_of(module: tuple[str, ...]) -> Iterator[str]:
    for depth in range(1, len(module) + 1):
        stem = "/".join(module[:depth])
        yield f"{stem}.py"
        yield f"{stem}/__init__.py"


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


def main_cuda_file(files: Mapping[str, str]) -> str:
    """The file that none of the others includes."""
    included = {name for includer, text in files.items() for name in _included(includer, text)}
    return _only_root(files, included, lambda name: name.endswith(".cu"))


def _only_root(files: Collection[str], used: set[str], is_likely: Callable[[str], object]) -> str:
    roots = [name for name in files if name not in used] or list(files)
    main, *others = roots = [*filter(is_likely, roots)] or roots
    if others:
        raise InputError(f"cannot tell which is the main file: {', '.join(roots)}")
    return main


def _included(includer: str, text: str) -> Iterator[str]:
    """The included files within the main file's folder: a candidate must not bring others in."""
    for written in _INCLUDE.findall(clean_code(text)):
        name = posixpath.normpath(posixpath.join(posixpath.dirname(includer), written))
        if not name.startswith(("../", "/")):
            yield name
