"""Runs a GPU's profiler around sandboxed code, and makes a profile of the files that one wrote."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from verification.core.candidate import decode_text
from verification.core.errors import InputError
from verification.cuda.profiles import rocprof
from verification.cuda.profiles.nsight import is_nsight, read_nsight
from verification.cuda.profiles.profile import Profile
from verification.cuda.profiles.rocprof import is_rocprof, read_rocprof
from verification.cuda.profiles.table import read_table
from verification.sandbox import Tracer

_MOST_LAUNCHES = 64
_NSIGHT_SECTIONS = (
    *("SpeedOfLight", "SpeedOfLight_RooflineChart", "LaunchStats", "Occupancy", "InstructionStats"),
    *("ComputeWorkloadAnalysis", "MemoryWorkloadAnalysis", "MemoryWorkloadAnalysis_Tables"),
)
NSIGHT_FLAGS = (
    *("--csv", "--page", "raw", "--print-units", "base", "--target-processes", "all"),
    # Locking the clocks would change the times of whoever else uses the GPU.
    *("--clock-control", "none", "--launch-count", str(_MOST_LAUNCHES)),
    *(word for section in _NSIGHT_SECTIONS for word in ("--section", section)),
)
_REPORT_MARK = b"NVR\0"


class ProfilerError(Exception):
    """There is no profile, which is never held against the candidate."""


def find_profiler(*, amd: bool) -> Path | None:
    name, usual = ("rocprofv3", "/opt/rocm/bin") if amd else ("ncu", "/usr/local/cuda/bin")
    found = shutil.which(name) or shutil.which(name, path=usual)
    return Path(found).resolve() if found else None


def measure(
    run: Callable[[Tracer], None], *, amd: bool = False, from_start: bool = True
) -> Profile:
    """`run` makes one call of the candidate, and raises `ProfilerError` if that fails.

    Without `from_start`, only what follows the program's own start of the profiler counts.
    """
    if not (profiler := find_profiler(amd=amd)):
        raise ProfilerError(f"{'rocprofv3' if amd else 'Nsight Compute (ncu)'} is not on the PATH")
    with tempfile.TemporaryDirectory(prefix="kernelforge-profile-") as name:
        folder, failure = Path(name), ""
        try:
            for tracer in (_rocprof if amd else _nsight)(profiler, folder, from_start):
                run(tracer)
        except ProfilerError as error:
            failure = str(error)
        found = {
            str(path.relative_to(folder)): path.read_bytes()
            for ending in ("ncu", "kernel_trace", "counter_collection")
            for path in folder.rglob(f"*{ending}.csv")
            if path.is_file() and not path.is_symlink()
        }
    remarks = b"\n".join(found.values()).decode(errors="replace").splitlines()
    errors = [line[9:].strip() for line in remarks if line.startswith("==ERROR==")]
    if errors or failure or not found:
        reason = errors[0] if errors else failure or "it wrote nothing"
        raise ProfilerError(f"{profiler.name} failed: {reason}")
    try:
        return read_profile(found)
    except InputError as error:
        raise ProfilerError(f"{profiler.name} gave no profile: {error}") from None


def _nsight(ncu: Path, folder: Path, from_start: bool) -> Iterator[Tracer]:
    start = "--profile-from-start", "on" if from_start else "off"
    command = str(ncu), *NSIGHT_FLAGS, *start, "--log-file", str(folder / "ncu.csv")
    # The toolkit's `ncu` is a script, which runs one of those that are installed elsewhere.
    homes = [*ncu.parents[1].glob("nsight-compute*"), Path("/opt/nvidia/nsight-compute")]
    yield Tracer(command, [ncu.parent, *homes], connects=True)


def _rocprof(tool: Path, folder: Path, from_start: bool) -> Iterator[Tracer]:
    """It writes from within the traced process."""
    for number, counters in enumerate(((), *rocprof.PASSES)):
        wanted = ("--pmc", *counters) if counters else ("--kernel-trace",)
        output = "--output-format", "csv", "-d", str(folder / f"pass_{number}")
        yield Tracer((str(tool), *wanted, *output, "--"), [tool.parents[1]], [folder])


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
        usual = f"{names}: no known figure is in there; profile with: ncu --set full"
        raise InputError("; ".join(profile.notes) or usual)
    return profile
