"""Takes a graph's file out of what it was packed in, within the limit on its size."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import IO

from verification.core.errors import InputError

MAX_BYTES = 128 * 2**20

_COMPRESSIONS = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)
_PACKING_SUFFIX = re.compile(r"(?i)\.(?:gz|bz2|xz|tgz|tar|zip)$")
# Beside a graph, collections ship notes and the attributes of its vertices.
_BESIDE = re.compile(
    r"(?i)(?:.*/)?(?:\.|__MACOSX|readme|licen[sc]e|meta\.|ent\.)|.*\.(?:html?|md|pdf)$"
)
_OF_A_GRAPH = re.compile(r"(?i)(?:.*/)?out\.|.*\.(?:mtx|edges|graph|metis|gr|net|adjlist)$")
_MOST_LAYERS, _MOST_LISTED = 3, 5


def unpacked(data: bytes, name: str) -> tuple[bytes, str]:
    """The graph's bytes, and the name that it has once unpacked."""
    check_size(len(data), name)
    inner = name
    for _ in range(_MOST_LAYERS):
        codec = next((x for mark, x in _COMPRESSIONS.items() if data.startswith(mark)), None)
        kind = codec.__name__ if codec else "zip" if data.startswith(b"PK\3\4") else "tar"
        try:
            if codec:
                data, inner = (
                    _read(codec.open(io.BytesIO(data)), name),
                    _PACKING_SUFFIX.sub("", inner),
                )
            elif kind == "zip":
                data, inner = _from_zip(data, name)
            elif data[257:262] == b"ustar":
                data, inner = _from_tar(data, name)
        except (*_DAMAGE, RuntimeError) as error:
            cause = (
                "is locked, or is packed in an unusual way"
                if isinstance(error, RuntimeError)
                else ""
            )
            usual = f"is a damaged or truncated {kind} archive; copy it again"
            raise InputError(f"{name} {cause or usual}") from None
    return data, PurePosixPath(inner).name


def check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is larger than the {MAX_BYTES >> 20} MB allowed for a graph file")


def _from_zip(data: bytes, name: str) -> tuple[bytes, str]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if {"[Content_Types].xml", "mimetype"} & {*archive.namelist()}:
            raise InputError(f"{name} is a workbook; save it as CSV")
        member = _graph_among([x.filename for x in archive.infolist() if not x.is_dir()], name)
        return _read(archive.open(member), name), member


def _from_tar(data: bytes, name: str) -> tuple[bytes, str]:
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        files = {each.name.removeprefix("./"): each for each in archive if each.isfile()}
        member = _graph_among(files, name)
        return _read(archive.extractfile(files[member]) or io.BytesIO(), name), member


def _graph_among(members: Collection[str], name: str) -> str:
    """SuiteSparse names the matrix after its folder, and puts others beside it."""
    files = [each for each in members if not _BESIDE.match(each)]
    graphs = [*filter(_OF_A_GRAPH.match, files)]
    namesakes = [x for x in graphs if (path := PurePosixPath(x)).stem == path.parent.name]
    if len(found := namesakes or graphs or files) != 1:
        listed = ", ".join(sorted(found)[:_MOST_LISTED]) or "no graph"
        raise InputError(f"the archive {name} holds {listed}; unpack it, and give the one you mean")
    return found[0]


def _read(file: IO[bytes], name: str) -> bytes:
    with file:
        data = file.read(MAX_BYTES + 1)
    check_size(len(data), f"{name}, once unpacked,")
    return data
