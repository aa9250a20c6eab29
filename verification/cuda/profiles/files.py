"""Makes a profile of a profiler's files, whichever profiler wrote them."""

from collections.abc import Mapping
from pathlib import Path

from verification.core.candidate import decode_text
from verification.core.errors import InputError
from verification.cuda.profiles.nsight import is_nsight, read_nsight
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.rocprof import is_rocprof, read_rocprof
from verification.cuda.profiles.table import read_table

_REPORT_MARK = b"NVR\0"


def read_profile_files(*paths: Path) -> Mapping[str, bytes]:
    try:
        files = {path.name: path.read_bytes() for path in paths}
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    read_profile(files)
    return files


def read_profile(files: Mapping[str, bytes]) -> Profile:
    """Raises `InputError`."""
    tables = []
    for name, content in sorted(files.items()):
        if content.startswith(_REPORT_MARK):
            export = f"ncu --import {name} --csv --page raw > profile.csv"
            raise InputError(f"{name} is a report, and not its CSV. Export it: {export}")
        tables.append(table := read_table(decode_text(content, name), name))
        if not any(row["kernel_name"] for row in table.rows):
            raise InputError(f"{name} holds no launch of a kernel")
    names = ", ".join(sorted(files))
    if all(map(is_nsight, tables)):
        profile = read_nsight(tables)
    elif all(map(is_rocprof, tables)):
        profile = read_rocprof(tables)
    else:
        raise InputError(f"{names}: give files of Nsight Compute, or of rocprofv3, and of one only")
    if not any(each.figures for each in profile.kernels):
        raise InputError(f"{names}: no known figure is in there; profile with: ncu --set full")
    return profile
