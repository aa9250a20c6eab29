"""The files that a GPU's driver needs inside the sandbox."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_DEVICES = Path("/dev")
_OPEN_THE_DRIVER = "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)"


def readable_paths() -> list[str]:
    """`/proc/self` is that of the sandbox's first process."""
    system = "/proc/self /proc/driver /proc/devices /proc/meminfo /proc/modules /proc/sys/vm /sys"
    return [*system.split(), "/usr/local/nvidia", *map(str, _library_folders())]


def writable_paths() -> list[str]:
    """The driver names its threads through /proc/self/task, and does not start if it cannot."""
    if (_DEVICES / "nvidiactl").exists() and not (_DEVICES / "nvidia-uvm").exists():
        # The driver makes it at first use, with a setuid program that cannot work in the sandbox.
        with suppress(subprocess.TimeoutExpired):
            command = [sys.executable, "-I", "-S", "-c", _OPEN_THE_DRIVER]
            subprocess.run(command, capture_output=True, timeout=120)
    others = "/dev/dxg", "/dev/kfd", "/dev/dri", "/proc/self/task"
    return [*map(str, _DEVICES.glob("nvidia*")), *others]


def _library_folders() -> set[Path]:
    """Colab, Kaggle and Apptainer name the driver only in LD_LIBRARY_PATH."""
    named = map(Path, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    libraries = (x for folder in named if folder.is_absolute() for x in folder.glob("libcuda.so*"))
    folders = {each.parent for library in libraries for each in (library, library.resolve())}
    return {each for each in folders if not Path.home().is_relative_to(each)}
