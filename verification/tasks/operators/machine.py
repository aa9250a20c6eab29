"""What this machine has for an operator, and how evaluations share its processors."""

import importlib.util
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

from filelock import ReadWriteLock

from verification.cuda.gpu import Gpu, driver_environment, find_gpu, first_visible
from verification.cuda.toolchain import (
    COMPILER_PATHS,
    ToolchainError,
    find_toolchain,
    installed_versions,
)
from verification.sandbox import Grants, python_paths

INSTALL_HINT = 'In the checkout: pip install ".[operators]"'
HIPKITTENS = "KERNELFORGE_HIPKITTENS"
GUEST = Path(__file__).resolve().with_name("guest") / "entry.py"

_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
_UNLIMITED = str(2**31 - 1)


def require(*modules: str) -> None:
    if missing := [name for name in modules if not importlib.util.find_spec(name)]:
        raise ToolchainError(f"this needs {', '.join(missing)}. {INSTALL_HINT}")


def versions() -> dict[str, str]:
    return installed_versions("torch", "triton")


def package_folder(name: str) -> Path:
    try:
        return Path(str(metadata.distribution(name).locate_file(name)))
    except metadata.PackageNotFoundError:
        raise ToolchainError(f'this needs {name}: pip install ".[operators]"') from None


def torch_version() -> str | None:
    return versions().get("torch")


def usable_gpu() -> Gpu | None:
    """One that the installed PyTorch is built for. That is read without importing it."""
    try:
        built = Path(
            str(metadata.distribution("torch").locate_file("torch/version.py"))
        ).read_text()
    except (metadata.PackageNotFoundError, OSError):
        return None
    if re.search(r"^hip\b.*= *['\"]", built, re.MULTILINE):
        return _amd_gpu()
    return find_gpu() if re.search(r"^cuda\b.*= *['\"]", built, re.MULTILINE) else None


def _amd_gpu() -> Gpu | None:
    """HIP obeys CUDA's variable too."""
    gpus = []
    for path in sorted(_AMD_NODES.glob("*/properties"), key=lambda each: int(each.parent.name)):
        with suppress(OSError):
            if found := re.search(r"gfx_target_version ([1-9]\d*)(\d\d)(\d\d)", path.read_text()):
                target = f"gfx{found[1]}{int(found[2]):x}{int(found[3]):x}"
                gpus.append(Gpu(f"AMD {target}", f"amd-{path.parent.name}", 0, None, "", target))
    return {str(index): gpu for index, gpu in enumerate(gpus)}.get(first_visible())


def hipkittens() -> list[Path]:
    return [Path(folder).resolve()] if (folder := os.environ.get(HIPKITTENS)) else []


def grants_for(gpu: Gpu | None) -> Grants:
    """PyTorch and Triton call compilers of their own accord."""
    cxx = Path(shutil.which("g++") or "/usr/bin/g++")
    ninja = Path(shutil.which("ninja", path=sysconfig.get_path("scripts")) or "/usr/bin/ninja")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    readable = [*python_paths(), GUEST.parents[3], Path(sysconfig.get_path("include")), ninja]
    readable += [*map(Path, COMPILER_PATHS), *cxx.parents[1].glob("lib*"), cxx.parent]
    environment = {
        "PATH": os.pathsep.join(map(str, (cxx.parent, "/usr/bin", "/bin", ninja.parent))),
        "OMP_NUM_THREADS": str(cores or 1),
        "PYTHONUTF8": "1",
        "PYTHONUNBUFFERED": "1",
    }
    if not gpu:
        # Freed memory stays with the process, or a side that gave it back would fault it in anew.
        environment |= {"MALLOC_TRIM_THRESHOLD_": _UNLIMITED, "MALLOC_MMAP_MAX_": "0"}
    for folder in hipkittens():
        readable.append(folder)
        environment |= dict.fromkeys(("HIPKITTENS_ROOT", "THUNDERKITTENS_ROOT"), str(folder))
    if gpu and gpu.amd_target:
        readable += [*Path("/opt").glob("rocm*"), Path("/opt/amdgpu")]
        environment |= {"PYTORCH_ROCM_ARCH": gpu.amd_target, "HIP_VISIBLE_DEVICES": first_visible()}
    elif gpu:
        environment |= driver_environment(gpu)
        specific = "a" * (gpu.architecture >= 90)  # As wgmma needs. It runs only on this GPU.
        environment["TORCH_CUDA_ARCH_LIST"] = f"{gpu.architecture / 10:.1f}{specific}"
        environment["KINETO_LOG_LEVEL"] = "5"
        readable += map(Path, ("/sbin/ldconfig", "/usr/sbin"))  # How Triton finds the driver.
        with suppress(ToolchainError):
            toolchain = find_toolchain()
            readable += toolchain.paths
            environment["CUDA_HOME"] = str(toolchain.root)
    return Grants(readable, environment=environment, gpu=bool(gpu))


def guest_command(role: str, orders: str) -> list[str]:
    return [sys.executable, "-P", "-B", str(GUEST), role, orders]


class Processors:
    """Evaluations build and check side by side, but one that is timing has the machine alone."""

    def __init__(self, folder: Path) -> None:
        """Evaluations that share the folder take turns."""
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = ReadWriteLock(folder / "cpu.lock", is_singleton=False)
        self._lock.acquire_read()

    @contextmanager
    def alone(self) -> Iterator[None]:
        self._lock.release()
        with self._lock.write_lock():
            yield

    def close(self) -> None:
        self._lock.close()
