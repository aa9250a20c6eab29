"""An ONNX model, with the files that its weights are in."""

import re
from collections.abc import Mapping
from pathlib import Path

from verification.core.errors import InputError
from verification.cuda.steps import Files

_MOST_BYTES = 256 * 2**20
_IR_VERSION_FIELD = b"\x08"
# A tensor's `location` entry, as protobuf writes it: the key, and then the value's length.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")


def weight_files(model: bytes) -> list[str]:
    names = (model[at.end() : at.end() + ord(at[1])] for at in _LOCATION.finditer(model))
    return list(dict.fromkeys(name.decode(errors="replace") for name in names))


def read_upload(*paths: Path) -> Mapping[str, bytes]:
    models = [path for path in paths if path.suffix.lower() == ".onnx"]
    if len(models) != 1:
        raise InputError("give one .onnx file, with any files that its weights are in")
    return read_model(models[0])


def read_model(path: Path) -> Files:
    """The model comes first."""
    model = _read(path)
    if not model.startswith(_IR_VERSION_FIELD):
        raise InputError(f"{path.name} is not an ONNX model")
    files = {path.name: model}
    for name in weight_files(model):
        if not (is_plain(name) and (path.parent / name).is_file()):
            raise InputError(f"{path.name} keeps its weights in {name}, which must lie beside it")
        files[name] = _read(path.parent / name)
    return files


def exported_model(written: Files) -> Files:
    """The model and then its weights, picked from all that a script left in its folder."""
    models = [name for name in written if name.endswith(".onnx") and is_plain(name)]
    if "model.onnx" not in models and len(models) != 1:
        raise ValueError("the script must write model.onnx, as torch.onnx.export does")
    name = "model.onnx" if "model.onnx" in models else models[0]
    weights = [each for each in weight_files(written[name]) if each in written and is_plain(each)]
    files = {each: written[each] for each in (name, *weights)}
    if sum(map(len, files.values())) > _MOST_BYTES:
        raise ValueError(_too_large(name))
    return files


def is_plain(name: str) -> bool:
    return name.isprintable() and "/" not in name and not name.startswith(".")


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(_too_large(path.name))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _too_large(name: str) -> str:
    return f"{name} is larger than {_MOST_BYTES >> 20} MB; export fewer layers"
