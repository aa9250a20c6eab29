"""The files that options name. Each is read once, as a search asks for it with every candidate."""

import functools
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from verification.core.errors import InputError
from verification.core.options import Files
from verification.tasks.wcc.options import GRAPH_TYPES, WccOptions

if TYPE_CHECKING:
    from verification.tasks.wcc.case import Case
    from verification.tasks.wcc.graph import Graph
    from verification.tasks.wcc.graph_files import Reading


def graph_title(options: WccOptions) -> str:
    """The title is equal for options that rank candidates on the same graph."""
    if options.graph is None:
        return f"{options.graph_type} {options.graph_size}"
    try:
        digest = _digest(options.graph, _stamp(options.graph))
        stated = f" as {options.graph_format}" * (options.graph_format != "auto")
        return f"{options.graph.name[:60]} {digest}{stated}"
    except OSError:
        return options.graph.name[:60]  # Whoever reads it will report that.


def describe_graph(options: WccOptions) -> str:
    if options.graph is None:
        return f"{GRAPH_TYPES[options.graph_type]} graph of {options.graph_size:,} vertices"
    return _described(options.graph, options.graph_format, graph_title(options))


def chosen_graph(options: WccOptions) -> "Graph":
    from verification.tasks.wcc.inputs import ranked_graph

    if options.graph is None:
        return ranked_graph(options.graph_type, options.graph_size)
    return _parsed(options.graph, options.graph_format, graph_title(options)).graph


def reading_of_own_graph(options: WccOptions) -> "Reading | None":
    """Raises `InputError`."""
    path = options.graph
    return _parsed(path, options.graph_format, graph_title(options)) if path else None


def case_to_replay(options: WccOptions) -> "Case | None":
    from verification.tasks.wcc.counterexample import replayed_case
    from verification.tasks.wcc.graph_files import read_graph_bytes

    path = options.replay
    return replayed_case(read_graph_bytes(path), path.name) if path else None


def read_graph(path: Path) -> Files:
    """It is parsed once its format is known."""
    from verification.tasks.wcc.graph_files.source import Source, read_graph_bytes

    Source.decode(content := read_graph_bytes(path), path.name)
    return {path.name: content}


def read_counterexample(path: Path) -> Files:
    from verification.tasks.wcc.counterexample import replayed_case
    from verification.tasks.wcc.graph_files import read_graph_bytes

    replayed_case(content := read_graph_bytes(path), path.name)
    return {path.name: content}


def _stamp(path: Path) -> tuple[int, int]:
    return path.stat().st_mtime_ns, path.stat().st_size


@functools.lru_cache
def _digest(path: Path, stamp: tuple[int, int]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


@functools.lru_cache
def _described(path: Path, format: str, title: str) -> str:
    try:
        return f"{path.name}, {_parsed(path, format, title)}"
    except InputError as error:
        return str(error)


@functools.lru_cache(maxsize=1)
def _parsed(path: Path, format: str, title: str) -> "Reading":
    from verification.tasks.wcc.graph_files import read_graph_bytes, reading_of

    return reading_of(read_graph_bytes(path), path.name, format)
