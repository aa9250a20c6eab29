"""What sandboxed code may see, and whether this system can hold it to that."""

import functools
import platform
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from verification.sandbox import landlock, seccomp

SYSTEM_PATHS = (
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share/zoneinfo",
    "/nix/store",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/dev/urandom",
    "/dev/zero",
    "/proc/cpuinfo",
    "/sys/devices/system/cpu",
)


@dataclass(frozen=True)
class Confinement:
    active: bool
    detail: str
    fix: str = ""

    @property
    def label(self) -> Literal["confined", "unconfined"]:
        return "confined" if self.active else "unconfined"


@functools.cache
def confinement() -> Confinement:
    if sys.platform != "linux":
        return _unconfined(f"{platform.system()} has no Landlock", "Run KernelForge on Linux.")
    if not landlock.version():
        fix = "Use Linux 5.13 or newer, with `landlock` among its security modules."
        return _unconfined("this kernel has no Landlock", fix)
    if not seccomp.available():
        return _unconfined("libseccomp is missing", "Install it: apt install libseccomp2")
    return Confinement(True, f"confined by Landlock (version {landlock.version()}) and seccomp")


def _unconfined(cause: str, fix: str) -> Confinement:
    detail = (
        f"Candidate code runs unconfined, because {cause}: it can read your files and reach the "
        "network. The limits on time, memory, processes and output still apply."
    )
    return Confinement(False, detail, fix)


def python_paths() -> list[Path]:
    """What this interpreter reads to start, and to import installed packages."""
    libraries = ("stdlib", "platstdlib", "purelib", "platlib")
    return [
        Path(sys.executable).resolve(),
        Path(sys.prefix, "pyvenv.cfg"),
        Path(sys.base_prefix, "lib"),
        *(Path(sysconfig.get_path(name)) for name in libraries),
    ]


def environment(scratch: Path) -> dict[str, str]:
    """Built from nothing, so that no secret can slip through."""
    return {
        "PATH": "/usr/bin:/bin",
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "USER": "candidate",
        "LANG": "C.UTF-8",
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
    }
