"""Finds nvcc and the host's compiler, and runs their tools in the sandbox."""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from verification.cuda.gpu import driver_environment
from verification.sandbox import Limits, Outcome, Tracer, run_sandboxed

_OLDEST_RELEASE = 12  # The first whose headers know clusters and bulk copies.
_RELEASE = re.compile(r"release (\d+)\.\d+, V([\d.]+)")
_TOP = re.compile(r"^#\$ TOP=(.*)$", re.MULTILINE)
COMPILER_PATHS = ("/usr/include", "/usr/libexec", "/usr/local/include", "/usr/share/locale")

INSTALL_HINT = 'Install the CUDA toolkit, or in the checkout: pip install ".[cuda]"'


class ToolchainError(Exception):
    """A tool is missing or broken. This is never the candidate's fault."""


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

    def run(
        self,
        command: Sequence[str | Path],
        files: Mapping[str, str | bytes],
        limits: Limits,
        *,
        readable: Iterable[Path] = (),
        collect: Iterable[str] = (),
        gpu: bool = False,
        tracer: Tracer | None = None,
    ) -> Outcome:
        return run_sandboxed(
            list(map(str, command)),
            files,
            [*self.paths, *readable],
            limits,
            collect=collect,
            environment=self.environment | (driver_environment() if gpu else {}),
            gpu=gpu,
            tracer=tracer,
        )

    def binutil(self, name: str) -> str:
        found = shutil.which(name, path=f"{self.cxx.parent}:/usr/bin:/bin")
        if not found:
            raise ToolchainError(f"{name} is missing. Install it: apt install binutils")
        return found

    def _find(self, *patterns: str) -> Path:
        # Debian spreads the toolkit over /usr.
        roots = (self.root, *self.root.glob("targets/*"), Path("/usr"))
        found = (path for root in roots for pattern in patterns for path in root.glob(pattern))
        if path := next(found, None):
            return path
        raise ToolchainError(f"the CUDA toolkit in {self.root} lacks {patterns[0]}. {INSTALL_HINT}")


def find_toolchain() -> Toolchain:
    return _toolchain(os.environ.get("KERNELFORGE_NVCC", ""), os.environ.get("PATH", ""))


@functools.cache
def _toolchain(chosen: str, search_path: str) -> Toolchain:
    if sys.platform != "linux":
        raise ToolchainError(f"nvcc does not run on {platform.system()}; use Linux or WSL2")
    cxx = shutil.which("g++", path=search_path)
    cxx_version = output_of(cxx, "-dumpfullversion").strip() if cxx else ""
    if not (cxx and cxx_version):
        raise ToolchainError("g++ is missing, and nvcc needs it. Install it: apt install g++")
    for nvcc in [Path(chosen)] if chosen else _usual_places(search_path):
        release = _RELEASE.search(output_of(nvcc, "--version"))
        if release and int(release[1]) >= _OLDEST_RELEASE:
            # What is on the path may be a script that runs the real one.
            top = _TOP.search(output_of(nvcc, "--dryrun", "-E", "-x", "cu", os.devnull))
            root = Path(top[1]).resolve() if top else nvcc.resolve().parents[1]
            real = root / "bin" / "nvcc" if top else nvcc
            return Toolchain(real, root, release[2], Path(cxx), cxx_version)
    where = f"at KERNELFORGE_NVCC ({chosen})" if chosen else "here"
    raise ToolchainError(f"there is no nvcc {_OLDEST_RELEASE} or newer {where}. {INSTALL_HINT}")


def _usual_places(search_path: str) -> Iterator[Path]:
    if found := shutil.which("nvcc", path=search_path):
        yield Path(found)
    yield Path("/usr/local/cuda/bin/nvcc")
    yield from wheel_compilers()


def wheel_compilers() -> list[Path]:
    """Those that NVIDIA's wheels have installed."""
    return [nvcc for folder in sys.path for nvcc in Path(folder).glob("nvidia/cu[0-9]*/bin/nvcc")]


def output_of(*command: str | Path) -> str:
    try:
        ran = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return ran.stdout + ran.stderr if ran.returncode == 0 else ""
