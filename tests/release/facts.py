"""Describes commands, JSON and Python names as lines of text, which compare as sets."""

import hashlib
import inspect
import json
import re
import zipfile
from collections import defaultdict
from enum import Enum

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}


def of_help(text):
    """Arguments by place; flags with whether they take a value, its choices and its default."""
    for title, section in re.findall(r"^(Arguments|Options|Commands):\n((?: .*\n)+)", text, re.M):
        for place, entry in enumerate(re.split(r"\n  (?=\S)", section.strip()), 1):
            head, about = re.split(r"\s{2,}|$", entry, maxsplit=1)
            if title == "Commands":
                yield f"command {head}"
                continue
            flags, value = re.match(r"((?:-[\w-]+,? ?)*)(.*)", head).groups()
            for name in re.findall(r"[\w-]+", flags) or [f"argument {place}"]:
                yield f"{name} VALUE" if flags and value else name
                if re.search(r"required\]", about):
                    yield f"{name} is required"
                if default := re.search(r"\[default: ([^];]+)", " ".join(about.split())):
                    yield f"{name} defaults to {default[1]}"
                if re.fullmatch(r"[a-z]\w*(\|\w+)*", value):
                    yield from (f"{name} takes {choice}" for choice in value.split("|"))


def of_json(data, path=""):
    """Each key's path, with its value's type unless that is null."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from of_json(value, f"{path}.{key}")
    elif isinstance(data, list):
        for value in data:
            yield from of_json(value, f"{path}[]")
    elif data is not None:
        yield f"{path}: {_JSON_TYPES[type(data)]}"
    yield path or "."


def of_python(thing, name):
    """A constant's value, a function's parameters, or those of a class with its members."""
    if inspect.isclass(thing) and issubclass(thing, Enum):
        yield from (f"{name}.{member.name} = {member.value!r}" for member in thing)
    elif inspect.isclass(thing) or inspect.isroutine(thing):
        for place, each in enumerate(inspect.signature(thing).parameters.values(), 1):
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                yield f"{name}({each.kind.description})"
                continue
            default = "" if each.default is each.empty else f"={each.default!r}"
            where = "*" if each.kind is each.KEYWORD_ONLY else place
            yield f"{name}({where}: {each.name}{default})"
        for member in vars(thing) if inspect.isclass(thing) else ():
            if not member.startswith("_") and inspect.isroutine(getattr(thing, member)):
                yield from of_python(getattr(thing, member), f"{name}.{member}")
            elif not member.startswith("_"):
                yield f"{name}.{member}"
    elif isinstance(thing, int | list | tuple | dict):
        yield f"{name} = {thing!r}"
    yield name


def contents_of_recording(file):
    """Its manifest, its rows by table, and the hash of each other member."""
    found = {"rows": defaultdict(list), "files": {}}
    with zipfile.ZipFile(file) as archive:
        for name in sorted(archive.namelist()):
            if name == "recording.json":
                found["origin"] = json.loads(archive.read(name))["origin"]
            elif name.startswith("rows/"):
                batch = json.loads(archive.read(name))
                found["rows"][batch["table"]] += batch["rows"]
            else:
                found["files"][name] = hashlib.sha256(archive.read(name)).hexdigest()
    return found
