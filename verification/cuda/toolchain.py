"""Finds nvcc and the host's compiler, and checks that their parts fit together."""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from verification.core.errors import NotEvaluatedError

_CHOSEN = "KERNELFORGE_NVCC"
_OLDEST_RELEASE = 12  # The first whose headers know clusters and bulk copies.
_RELEASE = re.compile(r"release (\d+)\.\d+, V([\d.]+)")
_TOP = re.compile(r"^#\$ TOP=(.*)$", re.MULTILINE)
_HEADERS_RELEASE = re.compile(rb"#define\s+CUDART_VERSION\s+(\d\d)(\d\d)\d")
COMPILER_PATHS = ("/usr/include", "/usr/libexec", "/usr/local/include", "/usr/share/locale")

INSTALL_HINT = 'Install the CUDA toolkit, or in the checkout: pip install ".[cuda]"'


class ToolchainError(NotEvaluatedError):
    """A tool is missing or broken. This is never the candidate's fault."""


class _UnusableNvccError(Exception):
    """It is too old or did not answer. Unlike a returned None, this is not cached."""


@dataclass(frozen=True)
class Toolchain:
    nvcc: Path
    root: Path
    nvcc_version: str
    cxx: Path
    cxx_version: str

    @property
    def versions(self) -> dict[str, str]:
        return {"nvcc": self.nvcc_version, "g++": self.cxx_version}

    @property
    def include(self) -> Path:
        return self._find("include/cuda_runtime_api.h").parent

    @property
    def cudart(self) -> Path:
        return self._find("lib*/libcudart.so.*", "lib/*-linux-gnu/libcudart.so.*")

    @property
    def paths(self) -> list[Path]:
        """What the tools, and the programs that they build, must be able to read."""
        prefix = self.cxx.parents[1]
        private = (prefix / each for each in ("bin", "include", "lib", "lib64", "libexec"))
        return [self.nvcc, self.root, *private, *map(Path, COMPILER_PATHS)]

    @property
    def environment(self) -> dict[str, str]:
        return {"PATH": f"{self.cxx.parent}:/usr/bin:/bin", "LANG": "C"}

    def defect(self) -> str:
        """What is missing, or is of another release than nvcc, and so fails correct kernels."""
        try:
            header = (self.include / "cuda_runtime_api.h").read_bytes()
        except (ToolchainError, OSError) as error:
            return str(error)
        parts = {}
        if found := _HEADERS_RELEASE.search(header):
            parts["the headers"] = f"{int(found[1])}.{int(found[2])}"
        site_packages = [str(self.root.parent.parent)]
        for name in ("nvidia-nvvm", "nvidia-cuda-crt"):
            for wheel in metadata.distributions(name=name, path=site_packages):
                parts[f"the {name}"] = ".".join(wheel.version.split(".")[:2])
        for part, release in parts.items():
            if not self.nvcc_version.startswith(f"{release}."):
                return (
                    f"the CUDA toolkit in {self.root} is mixed: nvcc {self.nvcc_version} beside "
                    f"{part} of CUDA {release}. {self._repair()}"
                )
        return ""

    def binutil(self, name: str) -> str:
        found = shutil.which(name, path=f"{self.cxx.parent}:/usr/bin:/bin")
        if not found:
            raise ToolchainError(f"{name} is missing. Install it: apt install binutils")
        return found

    def _repair(self) -> str:
        if self.nvcc not in map(Path.resolve, wheel_compilers()):
            return f"Reinstall it, or name another nvcc in {_CHOSEN}"
        # Unless torch is named, pip would leave it beside libraries that it was not built for.
        return 'In the checkout: pip install ".[cuda]"' + " torch" * bool(find_spec("torch"))

    def _find(self, *patterns: str) -> Path:
        # Debian spreads the toolkit over /usr.
        roots = (self.root, *self.root.glob("targets/*"), Path("/usr"))
        found = (path for root in roots for pattern in patterns for path in root.glob(pattern))
        if path := next(found, None):
            return path
        raise ToolchainError(f"the CUDA toolkit in {self.root} lacks {patterns[0]}. {INSTALL_HINT}")


def find_toolchain() -> Toolchain:
    """The first one with no defect. Each call checks anew: pip may run beside a worker."""
    defects = []
    for toolchain in installed_toolchains():
        if not (defect := toolchain.defect()):
            return toolchain
        defects.append(defect)
    where = f"at {_CHOSEN} ({chosen})" if (chosen := os.environ.get(_CHOSEN)) else "here"
    missing = f"there is no nvcc {_OLDEST_RELEASE} or newer {where}. {INSTALL_HINT}"
    raise ToolchainError(defects[0] if defects else missing)


def installed_toolchains() -> Iterator[Toolchain]:
    """In order of preference, or only the one that KERNELFORGE_NVCC names."""
    if sys.platform != "linux":
        raise ToolchainError(f"nvcc does not run on {platform.system()}; use Linux or WSL2")
    chosen, cxx = os.environ.get(_CHOSEN), shutil.which("g++")
    usual = ["nvcc", "/usr/local/cuda/bin/nvcc", *map(str, wheel_compilers())]
    for nvcc in map(Path, filter(None, map(shutil.which, [chosen] if chosen else usual))):
        with suppress(_UnusableNvccError):
            yield _toolchain(nvcc, cxx, nvcc.stat().st_mtime)


@functools.cache
def _toolchain(nvcc: Path, cxx: str | None, modified: float) -> Toolchain:
    """`modified` is for the cache, so that an upgraded nvcc is asked again."""
    cxx_version = output_of(cxx, "-dumpfullversion").strip() if cxx else ""
    if not (cxx and cxx_version):
        raise ToolchainError("g++ is missing, and nvcc needs it. Install it: apt install g++")
    release = _RELEASE.search(output_of(nvcc, "--version"))
    if not release or int(release[1]) < _OLDEST_RELEASE:
        raise _UnusableNvccError
    # What is on the path may be a script that runs the real one.
    top = _TOP.search(output_of(nvcc, "--dryrun", "-E", "-x", "cu", os.devnull))
    root = Path(top[1]).resolve() if top else nvcc.resolve().parents[1]
    return Toolchain(root / "bin/nvcc" if top else nvcc, root, release[2], Path(cxx), cxx_version)


def wheel_compilers() -> list[Path]:
    """Those that NVIDIA's wheels have installed."""
    return [nvcc for folder in sys.path for nvcc in Path(folder).glob("nvidia/cu[0-9]*/bin/nvcc")]


def output_of(*command: str | Path) -> str:
    try:
        ran = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return ran.stdout + ran.stderr if ran.returncode == 0 else ""


def installed_versions(*distributions: str) -> dict[str, str]:
    """Those that are missing are left out."""
    found = ((name, next(iter(metadata.distributions(name=name)), None)) for name in distributions)
    return {name: each.version for name, each in found if each}
