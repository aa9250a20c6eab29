"""A program's sources and headers, read once, so that its check means the same whenever it runs."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from verification.core.candidate import MAX_BYTES, MAX_FILES, Candidate, clean_code, read_text
from verification.core.errors import InputError

SOURCE_SUFFIXES = (".cu", ".cpp", ".cc", ".cxx", ".c")

_MOST_HEADERS, _MOST_NEIGHBOURS = 2000, 300
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<([^>\n]+)>|(\w+))', re.MULTILINE)
_QUOTED = re.compile(r'"([^"\n]+)"')
_DEFINITION = re.compile(r"[A-Za-z_]\w*(?:\([\w, .]*\))?(?:=.*)?")


@dataclass(frozen=True)
class Surroundings:
    """All of a program but its source files. Names start at the folder that holds them all."""

    headers: Mapping[str, str] = field(default_factory=dict)
    include_folders: Sequence[str] = ()
    definitions: Sequence[str] = ()
    arguments: Sequence[str] = ()
    shown_names: Mapping[str, str] = field(default_factory=dict)
    """Each file as its author would name it."""
    readable: Mapping[str, str] = field(default_factory=dict)
    """The path of each file that it may read, by the name that it opens."""

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_json(cls, data: bytes) -> Self:
        return cls(**json.loads(data))


@dataclass(frozen=True)
class Program:
    sources: Candidate
    surroundings: Surroundings = field(default_factory=Surroundings)

    @property
    def files(self) -> dict[str, str]:
        texts = {**self.surroundings.headers, **self.sources.files}
        return {name: clean_code(text) for name, text in texts.items()}

    @property
    def units(self) -> list[str]:
        return [name for name in self.sources.files if name.lower().endswith(SOURCE_SUFFIXES)]

    def shown(self, name: str) -> str:
        return self.surroundings.shown_names.get(name, name)


def read_program(
    files: Sequence[Path],
    include_folders: Sequence[Path] = (),
    definitions: Sequence[str] = (),
    arguments: Sequence[str] = (),
) -> Program:
    """Raises `InputError`."""
    _check_names(files, include_folders, definitions)
    sources = {_absolute(path): path for path in files}
    shown, texts = _with_headers(sources, include_folders, definitions)
    if not any(clean_code(texts[path]).strip() for path in sources):
        raise InputError(f"{files[0]} is empty")
    folders = [*map(_absolute, include_folders)]
    root = os.path.commonpath([*(path.parent for path in shown), *folders])
    names = {path: path.relative_to(root).as_posix() for path in (*shown, *folders)}
    readable = _neighbours({path.parent: None for path in sources}, "\n".join(texts.values()))
    given = [_with_reachable_path(each, readable) for each in arguments]
    surroundings = Surroundings(
        headers={names[path]: text for path, text in texts.items() if path not in sources},
        include_folders=[names[each] for each in folders],
        definitions=list(definitions),
        arguments=given,
        shown_names={names[path]: str(name) for path, name in shown.items()},
        readable=readable,
    )
    own = {names[path]: texts[path] for path in sources}
    return Program(Candidate(next(iter(own)), own), surroundings)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links stay as they are)


def _check_names(
    files: Sequence[Path], folders: Sequence[Path], definitions: Sequence[str]
) -> None:
    if not 0 < len(files) <= MAX_FILES:
        raise InputError(f"name 1 to {MAX_FILES} source files, not {len(files)}")
    for path in files:
        if path.suffix.lower() not in SOURCE_SUFFIXES:
            raise InputError(f"{path} is no .cu or .cpp file; a program's arguments come after --")
        if {'"', "\\"} & {*str(_absolute(path))}:
            raise InputError(f"nvcc cannot compile {path}, as its path has a quote or a backslash")
    for path in folders:
        if not path.is_dir():
            raise InputError(f"-I {path} is no folder")
    for each in definitions:
        if not _DEFINITION.fullmatch(each):
            raise InputError(f"-D takes NAME or NAME=VALUE, not {each!r}")


def _with_headers(
    sources: Mapping[Path, Path], folders: Sequence[Path], definitions: Sequence[str]
) -> tuple[dict[Path, Path], dict[Path, str]]:
    """Each file's name as given and its text, by its absolute path."""
    shown, texts, size = dict(sources), dict[Path, str](), 0
    unread = list(sources)
    for path in unread:
        texts[path] = text = read_text(shown[path])
        size += len(text)
        if len(shown) > _MOST_HEADERS or size > 2 * MAX_BYTES:
            limits = f"{_MOST_HEADERS:,} files and {MAX_BYTES >> 19} MB"
            raise InputError(f"a program and its headers may have {limits}")
        for name, is_quoted in _included(clean_code(text), definitions):
            places = (folder / name for folder in [shown[path].parent] * is_quoted + [*folders])
            found = next(filter(os.path.isfile, places), None)
            if found and not Path(name).is_absolute() and _absolute(found) not in shown:
                shown[_absolute(found)] = Path(os.path.normpath(found))
                unread.append(_absolute(found))
    return shown, texts


def _included(text: str, definitions: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Each name, and whether it is looked for beside the file. Conditions are not looked at."""
    for quoted, bracketed, macro in _INCLUDE.findall(text):
        lines = [each for each in (*text.split("\n"), *definitions) if macro and macro in each]
        yield from ((name, True) for each in lines for name in _QUOTED.findall(each))
        yield quoted or bracketed, bool(quoted)


def _neighbours(folders: Mapping[Path, None], text: str) -> dict[str, str]:
    """The files beside the sources, and the folders there that they name. Hidden ones stay so."""
    named = {each.removeprefix("./").partition("/")[0] for each in _QUOTED.findall(text)}
    found = [
        path
        for folder in folders
        for path in sorted(folder.glob("[!.]*"))
        if path.is_file() or (path.is_dir() and path.name in named)
    ]
    found.sort(key=lambda path: (path.name not in named, path.suffix in SOURCE_SUFFIXES))
    return {path.name: str(path) for path in reversed(found[:_MOST_NEIGHBOURS])}


def _with_reachable_path(argument: str, readable: dict[str, str]) -> str:
    """Add the file that an argument names, whole or after an `=`. The program runs in another
    folder, so a path that climbs out of this one is made absolute."""
    flag, _, value = argument.partition("=")
    start, name = ("", argument) if os.path.exists(argument) else (f"{flag}=", value)  # noqa: PTH110
    if not os.path.exists(name):  # noqa: PTH110 (never raises)
        return argument
    path, relative = str(Path(name).resolve()), os.path.normpath(name)
    if relative == "." or ".." in Path(name).parts:
        name = relative = path
    readable[relative] = path
    return start + name
