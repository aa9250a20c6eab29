"""Reads the files that options name. Each reader raises `InputError` for one that will not do."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from verification.core.candidate import read_text
from verification.core.errors import InputError

Files = Mapping[str, bytes]
"""By name, with the one that the option is to name first."""


def read_option_files(option: str, paths: Sequence[Path]) -> Files:
    """There are several only where an upload brought several."""
    return _READERS[option](*paths)


def _prompt(path: Path) -> Files:
    if not (text := read_text(path).replace("\r\n", "\n").replace("\r", "\n")).strip():
        raise InputError(f"the prompt in {path.name} is empty")
    return {path.name: text.encode()}


def _chats(path: Path) -> Files:
    from backend.training.chat_data import chats_in

    chats_in(text := read_text(path), path.name)
    return {path.name: text.encode()}


def _graph(path: Path) -> Files:
    from verification.tasks.wcc.graph_files import parse_graph, read_graph_bytes

    parse_graph(content := read_graph_bytes(path), path.name)
    return {path.name: content}


def _counterexample(path: Path) -> Files:
    from verification.tasks.wcc.counterexample import replayed_case
    from verification.tasks.wcc.graph_files import read_graph_bytes

    replayed_case(content := read_graph_bytes(path), path.name)
    return {path.name: content}


def _problem(path: Path) -> Files:
    from verification.tasks.operators.problem import checked_source

    return {path.name: checked_source(path).encode()}


def _model(*paths: Path) -> Files:
    from backend.explorer.onnx_files import read_model

    models = [path for path in paths if path.suffix.lower() == ".onnx"]
    if len(models) != 1:
        raise InputError("give one .onnx file, with any files that its weights are in")
    return read_model(models[0])


def _profile(*paths: Path) -> Files:
    from verification.cuda.profiles.files import read_profile

    try:
        files = {path.name: path.read_bytes() for path in paths}
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    read_profile(files)
    return files


_READERS: Mapping[str, Callable[..., Files]] = {
    "prompt": _prompt,
    "data": _chats,
    "graph": _graph,
    "replay": _counterexample,
    "problem_file": _problem,
    "onnx": _model,
    "csv": _profile,
}
